"""Running `tailwatch-load` on a host, and reading its report."""

import math
import random
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from typing import Literal

from pydantic import BaseModel, ConfigDict, ValidationError

from tailwatch.results.rounds import Problem
from tailwatch.spec.quantities import MINUTE, SECOND
from tailwatch.spec.scenario import Load, Scenario
from tailwatch_workers.hosts.channel import HostError
from tailwatch_workers.hosts.host import Host
from tailwatch_workers.measuring.failures import GeneratorError

MAX_REPORT_BYTES = 32 * 2**20
HTTP2_STREAMS = 100
# So that one unlucky request in a short trial does not stop it.
ERRORS_ALWAYS_BORNE = 3

_ERROR_COUNTERS = {
    "benchmark.http_4xx": "were answered with 4xx",
    "benchmark.http_5xx": "were answered with 5xx",
    "benchmark.pool_connection_failure": "could not connect",
    "benchmark.stream_resets": "were reset",
    "upstream_rq_timeout": "timed out",
}


class Counts(BaseModel):
    planned: int
    sent: int
    unsent: int
    completed: int
    succeeded: int
    failed: int
    timed_out: int
    unfinished: int


class Figures(BaseModel):
    """One side of one load. Keys that nothing here reads are kept, and stored."""

    model_config = ConfigDict(extra="allow")

    duration_ns: int
    counts: Counts
    counters: dict[str, int] = {}
    histograms: dict[str, str] = {}


class Validity(BaseModel):
    problems: list[Problem]


class Report(BaseModel):
    format: Literal["tailwatch-load"]
    version: Literal[1]
    started_unix_ns: int
    validity: Validity
    sides: list[Figures]
    failure_predicate: str | None = None

    @property
    def stopped_as(self) -> str | None:
        """What too many requests did, if that ended the load."""
        return self.failure_predicate and _ERROR_COUNTERS[self.failure_predicate.partition(":")[0]]


@dataclass(frozen=True)
class Destination:
    """One side, as each load of a scenario reaches it."""

    base_urls: Sequence[str]
    header_files: Sequence[bytes] = field(repr=False)
    authorities: Mapping[Host, str | None] = field(default_factory=dict)
    """The file on each generator's host that the side's certificate is checked against."""
    stops_at_error_rate: float | None = None


@dataclass(frozen=True)
class Schedule:
    """What all generators of a trial share, so that they start and switch sides together."""

    scenario: Scenario
    sides: Sequence[Destination]
    slice_ns: int | None
    seed: int

    @property
    def warmup_ns(self) -> int:
        return len(self.sides) * self.scenario.warmup

    @property
    def total_ns(self) -> int:
        return len(self.sides) * (self.scenario.warmup + self.scenario.duration)


@dataclass(frozen=True)
class Generator:
    """One host's share of one load."""

    host: Host
    load_index: int
    load: Load
    host_index: int
    hosts_sharing: int
    cpus: Sequence[int]
    may_spin: bool

    @property
    def name(self) -> str:
        return f"load-{self.load_index}"

    @property
    def stagger_ns(self) -> int:
        """How much later than the first host it starts, so that the joint stream is even."""
        if self.load.rps is None or self.load.arrival != "even":
            return 0
        return round(self.host_index * SECOND / self.load.rps)

    @contextmanager
    def running(self, schedule: Schedule, start_at_unix_ns: int) -> Iterator[None]:
        with ExitStack() as stack:
            headers = [side.header_files[self.load_index] for side in schedule.sides]
            flags = [
                f"--{option}-header-file={stack.enter_context(self._private_file(option, text))}"
                for option, text in zip(("request", "versus"), headers, strict=False)
                if any(headers)
            ]
            stack.enter_context(self.host.stopping(self.name))
            self._start(schedule, [f"--start-at={start_at_unix_ns}", *flags])
            yield

    @contextmanager
    def _private_file(self, suffix: str, content: bytes) -> Iterator[str]:
        path = self.host.dir / f"{self.name}.{suffix}"
        self.host.write(path, content)
        try:
            yield str(path)
        finally:
            with suppress(HostError):
                self.host.remove(path)

    def _start(self, schedule: Schedule, flags: Sequence[str]) -> None:
        if self.load.body is not None:
            self.host.write(self.host.dir / f"{self.name}.body", self.load.body.encode())
        self.host.write(self.host.dir / f"{self.name}.json", b"")
        self.host.spawn(
            self.name,
            [
                self.host.places.binaries / "tailwatch-load",
                *flags,
                *self._load_flags(),
                *self._caution_flags(schedule),
                *self._schedule_flags(schedule),
            ],
            cpus=sorted(set(self.cpus)),
            stdout=self.host.dir / f"{self.name}.json",
            deadline_ns=self._deadline(schedule),
        )

    def finish(self, schedule: Schedule) -> Report:
        status = self.host.wait(self.name, self._deadline(schedule) + MINUTE)
        content = self.host.read(self.host.dir / f"{self.name}.json", MAX_REPORT_BYTES)
        # With a report, a status of 1 means that it stopped on errors.
        if status.code != 0 and not (status.code == 1 and content):
            log = self.host.log_tail(self.host.log_path(self.name))
            raise GeneratorError(f"The generator {status.ending()}: {log}")
        try:
            report = Report.model_validate_json(content)
        except ValidationError as error:
            raise GeneratorError(f"The generator's report is malformed: {error}") from error
        if len(report.sides) != len(schedule.sides):
            raise GeneratorError("The generator's report lacks a side")
        return report

    def _deadline(self, schedule: Schedule) -> int:
        return self.stagger_ns + schedule.total_ns + 2 * self.load.timeout + MINUTE

    def _load_flags(self) -> list[str]:
        load = self.load
        workers = load.workers * self.hosts_sharing
        connections = math.ceil(load.connections / workers)
        streams = HTTP2_STREAMS if load.protocol == "http2" else 1
        flags = [
            f"--rps={'max' if load.rps is None else f'{load.rps / workers:.9f}'}",
            f"--concurrency={load.workers}",
            f"--connections={connections}",
            f"--max-active-requests={connections * streams}",
            f"--protocol={load.protocol}",
            f"--request-method={load.method}",
            f"--timeout={load.timeout}ns",
            f"--request-timeout={load.timeout}ns",
            f"--sequencer-idle-strategy={'spin' if self.may_spin else 'sleep'}",
        ]
        if load.arrival != "even":
            flags.append(f"--arrival={load.arrival}")
        if load.loop == "open":
            flags.append("--open-loop")
        if load.body is not None:
            flags.append(f"--request-body-file={self.host.dir / self.name}.body")
        if load.body_size is not None:
            flags.append(f"--request-body-size={load.body_size}")
        return flags

    def _caution_flags(self, schedule: Schedule) -> list[str]:
        side = schedule.sides[0]
        authorities = side.authorities.get(self.host)
        flags = [f"--tls-ca={authorities}"] if authorities else []
        if side.stops_at_error_rate is not None and self.load.rps:
            planned = self.load.rps * schedule.scenario.duration / SECOND
            share = planned / (self.load.workers * self.hosts_sharing)
            limit = max(ERRORS_ALWAYS_BORNE, int(side.stops_at_error_rate * share))
            flags += [f"--failure-predicate={counter}:{limit}" for counter in _ERROR_COUNTERS]
        return flags

    def _schedule_flags(self, schedule: Schedule) -> list[str]:
        urls = (side.base_urls[self.load_index] + self.load.path for side in schedule.sides)
        first, *others = urls
        # All generators must agree on the order of slices, but none may echo another's arrivals.
        arrivals = random.Random(f"{schedule.seed} {self.host_index} {self.load_index}")
        slicing = [f"--versus={others[0]}", f"--slice={schedule.slice_ns}ns"] if others else []
        return [
            f"--warmup={schedule.scenario.warmup}ns",
            f"--duration={schedule.scenario.duration}ns",
            f"--seed={schedule.seed}",
            f"--arrival-seed={arrivals.getrandbits(63)}",
            "--prefetch-connections",
            "--no-default-failure-predicates",
            "--output-format=tailwatch",
            *slicing,
            first,
        ]
