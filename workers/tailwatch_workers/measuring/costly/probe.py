"""Measures what one shape of request costs a running target, using our load generator."""

import time
from dataclasses import dataclass, replace

from tailwatch.core.quantities import MILLISECOND, SECOND
from tailwatch.core.spec.bodies import BODY_KEYS
from tailwatch.core.spec.load import Load
from tailwatch.core.spec.load_parts import Expect
from tailwatch.core.spec.scenario import Scenario
from tailwatch.core.spec.shape import Shape
from tailwatch_workers.measuring.common.errors import CommitError, GeneratorError
from tailwatch_workers.measuring.load.generator import Generator, Schedule
from tailwatch_workers.measuring.load.reports import SideReport
from tailwatch_workers.measuring.targets.cpu_placement import place
from tailwatch_workers.measuring.targets.destinations import shaped
from tailwatch_workers.measuring.targets.lifecycle import RunningTarget
from tailwatch_workers.measuring.targets.processes import TargetProcess

WINDOW_NS = 15 * MILLISECOND
LEAST_WARMUP_NS = 200 * MILLISECOND
# With less than both of these, opening the connection would dominate the measurement.
ENOUGH_REQUESTS = 20
ENOUGH_CPU_NS = 5 * MILLISECOND
MAX_TRIES = 5
# A server may close a kept-alive connection just as a request is sent.
LEAST_ANSWERED_SHARE = 0.9

# A longer path often gets a 404, but the target has still done the work of handling it.
HANDLED_ERRORS = [401, 403, 404, 405, 409, 410, 415, 422]
_HANDLED = [*range(200, 209), *range(300, 309), *HANDLED_ERRORS]


@dataclass(frozen=True)
class Cost:
    cpu_ns: float
    is_error: bool = False
    """Whether the responses had a status in `HANDLED_ERRORS`."""


class RefusedError(Exception):
    """The target rejects requests of this shape, but is still healthy."""


class Prober:
    def __init__(self, running: RunningTarget, load: Load) -> None:
        assert isinstance(running.endpoint, TargetProcess)
        self._running, self._target, self._load = running, running.endpoint, load
        self._host = running.endpoint.listener.host
        placement = place(self._host.machine.cpus, 1, target=True, upstream=False)
        self._cpus = placement.generator_workers
        statuses = sorted({*_HANDLED, *(load.expect.status if load.expect else ())})
        grpc_status = load.expect.grpc_status if load.expect else []
        self._handled = Expect.model_construct(status=statuses, grpc_status=grpc_status)

    def warm_up(self, length_ns: int) -> None:
        """Warm the target with the scenario's own request, which must succeed."""
        try:
            self._measure(self._load, Shape(), max(length_ns, LEAST_WARMUP_NS))
        except RefusedError as error:
            cause = f"does not answer the scenario's own request: {error}"
            raise self._target.failure(cause) from None

    def cost(self, shape: Shape) -> Cost:
        load = with_shape(self._load, shape).model_copy(update={"expect": self._handled})
        try:
            return self._measure(load, shape, WINDOW_NS)
        except CommitError as error:
            raise CommitError(
                error.commit,
                f"{error.what}, at the shape {shape.describe()}",
                self._host.log_tail(self._host.log_path(self._target.installed.name)),
            ) from None

    def _measure(self, load: Load, shape: Shape, window_ns: int) -> Cost:
        cpu_ns = answered = 0
        for attempt in range(MAX_TRIES):
            # The CPU clock is exact only while the target sleeps, so read it around the run.
            before = self._cpu_ns()
            figures = self._send(load, shape, window_ns << attempt)
            cpu_ns, counts = self._cpu_ns() - before, figures.counts
            self._running.require_helpers()
            if (answered := counts.succeeded) < LEAST_ANSWERED_SHARE * counts.sent:
                self._target.require_answer()
                raise RefusedError(_refusal(figures))
            if answered >= ENOUGH_REQUESTS or (answered and cpu_ns >= ENOUGH_CPU_NS):
                break
        if not answered:
            self._target.require_answer()
            raise GeneratorError("The generator could not send any request.")
        if not cpu_ns:
            raise self._target.failure("answered without using any CPU: another process serves")
        return Cost(cpu_ns / answered, 2 * figures.counters.get("benchmark.http_4xx", 0) > answered)

    def _cpu_ns(self) -> int:
        return self._target.usage_in(self._host.sample_at([self._target.installed.name])()).cpu_ns

    def _send(self, load: Load, shape: Shape, window_ns: int) -> SideReport:
        scenario = Scenario().model_copy(
            update={"load": [load], "warmup": 0, "duration": min(window_ns, 60 * SECOND)}
        )
        destination = self._running.destination
        route = shaped(destination.routes[0], shape)
        schedule = Schedule(scenario, [replace(destination, routes=[route])], None, seed=0)
        generator = Generator(self._host, 0, load, 0, 1, self._cpus, may_spin=False)
        with (
            generator.prepared(schedule) as flags,
            generator.running(schedule, flags, time.time_ns()),
        ):
            return generator.finish(schedule).sides[0]


def with_shape(load: Load, shape: Shape) -> Load:
    """The load with this shape. A shape with chunks replaces the load's own body."""
    bodiless = dict.fromkeys(BODY_KEYS) if shape.chunks else {}
    return load.model_copy(update={"shape": shape, **bodiless})


def _refusal(figures: SideReport) -> str:
    counts, counters = figures.counts, figures.counters
    ways = {
        "the response was a 4xx": counters.get("benchmark.http_4xx", 0),
        "the response was a 5xx": counters.get("benchmark.http_5xx", 0),
        "the gRPC call failed": counters.get("benchmark.grpc_error", 0),
        "the connection or the stream broke": counts.failed,
        "no response came within the load's timeout": counts.timed_out + counts.unfinished,
    }
    return (
        max(ways, key=ways.__getitem__) if any(ways.values()) else "the response failed its check"
    )
