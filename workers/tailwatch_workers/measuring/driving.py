"""One window of load on running targets: one target, or two sliced into each other."""

import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass

from tailwatch.results.rounds import Problem, Trial
from tailwatch.spec.quantities import MILLISECOND
from tailwatch.spec.scenario import Scenario
from tailwatch_workers.hosts.clocks import Clocks
from tailwatch_workers.hosts.host import Host, Hosts, Sample
from tailwatch_workers.measuring.generator import Figures, Generator, Report, Schedule
from tailwatch_workers.measuring.placement import Placement, place
from tailwatch_workers.measuring.targets import Endpoint, RunningTarget
from tailwatch_workers.measuring.trials import (
    Observed,
    make_trial,
    reading_times,
    seen_from_outside,
)

# Time for the generators to start and connect before their common instant.
FIRST_LEAD_NS = 30 * MILLISECOND
LEAD_NS_PER_CONNECTION = MILLISECOND // 2
ROUND_TRIPS_PER_START = 5
MAX_LEAD_NS = 10_000 * MILLISECOND
# A later start than this share of the window would spoil the target's CPU figure.
LATE_START_SHARE = 0.02
# Closing the connections is work for the target, and is not background work.
SETTLE_NS = 10 * MILLISECOND
REST_NS = (40 * MILLISECOND, 300 * MILLISECOND)


@dataclass(frozen=True)
class Window:
    trials: list[Trial]
    problems: list[Problem]
    clock_uncertainty_ns: int


class Driver:
    def __init__(self, hosts: Hosts) -> None:
        self._hosts = hosts
        self._lead_ns = FIRST_LEAD_NS

    def placement(self, host: Host, scenario: Scenario, *, upstream: bool = False) -> Placement:
        workers = sum(load.workers for load in scenario.load)
        return place(
            host.machine.cpus,
            workers * len(self._generators_beside(host)),
            target=host.shares_cpus_with(self._hosts.target),
            upstream=upstream,
        )

    def _generators_beside(self, host: Host) -> list[Host]:
        return [each for each in self._hosts.generators if each.shares_cpus_with(host)]

    def drive(self, targets: Sequence[RunningTarget], schedule: Schedule, *, rest: bool) -> Window:
        host, names = self._hosts.target, [each.process for each in targets if each.process]
        generators = self._generators(schedule.scenario)
        clocks = Clocks.of(self._hosts)
        offsets = clocks.offsets
        connections = len(targets) * sum(load.connections for load in schedule.scenario.load)
        start = time.time_ns() + self._lead_ns + connections * LEAD_NS_PER_CONNECTION
        start += len(generators) * ROUND_TRIPS_PER_START * clocks.round_trip_ns
        due = [start + offsets[each.host] + each.stagger_ns for each in generators]

        with ExitStack() as stack:
            at_start = host.sample_at(names, start + offsets[host] + schedule.warmup_ns)
            at_end = host.sample_at(names, start + offsets[host] + schedule.total_ns)
            window = start + offsets[host] + schedule.warmup_ns
            times = reading_times(schedule.scenario.duration) if names else ()
            midway = {at: host.sample_at(names, window + len(targets) * at) for at in times}
            for generator, instant in zip(generators, due, strict=True):
                stack.enter_context(generator.running(schedule, instant))
            reports = [_finish(generator, schedule, targets[0]) for generator in generators]
        first, last = at_start(), at_end()
        resting = self._rest(names, schedule, offsets[host]) if rest else None

        trials, is_spoiled = [], any(p.invalidates for r in reports for p in r.validity.problems)
        for index, target in enumerate(targets):
            figures, endpoint = [report.sides[index] for report in reports], target.endpoint
            target.require_helpers()
            require_health(endpoint, figures, is_spoiled=is_spoiled)
            observed = Observed(
                endpoint.usage_in(first),
                endpoint.usage_in(last),
                _cores_used(endpoint, *resting) if resting else None,
                endpoint.startup_ns,
                endpoint.capacity,
                [(at, endpoint.usage_in(sample())) for at, sample in midway.items()],
            )
            trial = make_trial(list(zip(generators, figures, strict=True)), observed)
            trials.append(trial if target.process else seen_from_outside(trial))
        delay = max(each.started_unix_ns - at for each, at in zip(reports, due, strict=True))
        return Window(trials, self._problems(reports, delay, schedule), clocks.uncertainty_ns)

    def _generators(self, scenario: Scenario) -> list[Generator]:
        generators, hosts = [], self._hosts.generators
        for number, host in enumerate(hosts):
            placement = self.placement(host, scenario)
            # Hosts on one machine deal its cores out among themselves.
            beside = self._generators_beside(host)
            cpus = iter(placement.generator_workers[beside.index(host) :: len(beside)])
            for index, load in enumerate(scenario.load):
                own = [next(cpus) for _ in range(load.workers)]
                generators.append(
                    Generator(host, index, load, number, len(hosts), own, not placement.crowded)
                )
        return generators

    def _rest(self, names: list[str], schedule: Schedule, offset: int) -> tuple[Sample, Sample]:
        """Watch both sides with no load, to see what they do in the background."""
        shortest, longest = REST_NS
        length = min(max(schedule.scenario.duration // 8, shortest), longest)
        begin = time.time_ns() + offset + SETTLE_NS
        before = self._hosts.target.sample_at(names, begin)
        after = self._hosts.target.sample_at(names, begin + length)
        return before(), after()

    def _problems(self, reports: list[Report], delay: int, schedule: Schedule) -> list[Problem]:
        problems = [problem for report in reports for problem in report.validity.problems]
        if delay > max(LATE_START_SHARE * schedule.total_ns, 5 * MILLISECOND):
            self._lead_ns = min(self._lead_ns + 2 * delay, MAX_LEAD_NS)
            message = "A generator was not ready at the agreed instant."
            problems.append(Problem(code="late_start", message=message, invalidates=True))
        return problems


def _finish(generator: Generator, schedule: Schedule, first: RunningTarget) -> Report:
    report = generator.finish(schedule)
    if report.stopped_as:
        share = f"{100 * (first.destination.stops_at_error_rate or 0):g}%"
        cause = f"more than {share} of the requests {report.stopped_as}"
        raise first.endpoint.failure(f"gets no more load, as {cause}")
    return report


def _cores_used(target: Endpoint, before: Sample, after: Sample) -> float:
    cpu_ns = target.usage_in(after).cpu_ns - target.usage_in(before).cpu_ns
    return max(0, cpu_ns) / max(1, after.unix_ns - before.unix_ns)


def require_health(target: Endpoint, figures: Sequence[Figures], *, is_spoiled: bool) -> None:
    counts = [each.counts for each in figures]
    if is_spoiled and not any(count.sent for count in counts):
        # The generator never got its turn, which is no fault of a target that still answers.
        target.require_answer()
        return
    if any(count.completed < count.sent for count in counts):
        target.require_answer()
    if any(count.sent or count.planned for count in counts) and not any(
        count.completed for count in counts
    ):
        raise target.failure("answered none of the requests")
