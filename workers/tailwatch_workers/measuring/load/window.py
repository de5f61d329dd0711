"""One window of load on running targets: one target, or two sliced into each other."""

import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace

from tailwatch.core.quantities import MILLISECOND
from tailwatch.core.results.live import LiveFigures
from tailwatch.core.results.rounds import Problem, Trial
from tailwatch.core.spec.load import Load
from tailwatch.core.spec.scenario import Scenario
from tailwatch_workers.hosts.agent_replies import Sample
from tailwatch_workers.hosts.clocks import Clocks
from tailwatch_workers.hosts.host import Host
from tailwatch_workers.hosts.roles import Hosts
from tailwatch_workers.measuring.load.flags import IDLE_LINGER_NS
from tailwatch_workers.measuring.load.generator import Generator, Schedule, stopped_as
from tailwatch_workers.measuring.load.health import require_health_in_each_kind
from tailwatch_workers.measuring.load.live_metrics import Show, Watcher, is_worth_watching
from tailwatch_workers.measuring.load.neighbours import Neighbours
from tailwatch_workers.measuring.load.reports import Report
from tailwatch_workers.measuring.load.samples import Samples
from tailwatch_workers.measuring.load.start_delay import Lead
from tailwatch_workers.measuring.load.tool_runs import ToolRun
from tailwatch_workers.measuring.load.trials import (
    SEARCH_CUT_SHORT,
    Observed,
    make_trial,
    reading_times,
    seen_from_outside,
)
from tailwatch_workers.measuring.targets.cpu_placement import Placement, place
from tailwatch_workers.measuring.targets.lifecycle import Endpoint, RunningTarget
from tailwatch_workers.measuring.targets.scraper import Scraper, scrape_under_load

LEAD_NS_PER_CONNECTION = MILLISECOND // 2
LEAD_NS_PER_EXTRA_LOAD = 10 * MILLISECOND
ROUND_TRIPS_PER_START = 5
# A later start than this share of the window would spoil the target's CPU figure.
LATE_START_SHARE = 0.02
# Closing the connections is work for the target, and is not background work.
SETTLE_NS = 10 * MILLISECOND
REST_NS = (40 * MILLISECOND, 300 * MILLISECOND)
MAX_OVERRUN_SHARE = 0.1

_STAGGERED = Problem(
    code="staggered",
    message="A tool started and ended over a tenth of the window after the other loads. "
    "Lengthen the duration.",
    invalidates=False,
)
_LATE_READING = Problem(
    code="late_reading",
    message="The target's memory was read only after the idle connections had closed.",
    invalidates=True,
)
_OF_LATENESS = ("late", "late_tail")
_SEARCH_ENDINGS = {
    "generator": (SEARCH_CUT_SHORT, "The generator gave out before the target did."),
    "steps": (SEARCH_CUT_SHORT, "The search ran out of steps. Raise capacity.steps, or rps."),
    "ceiling": ("capacity_ceiling", "The target met the limits even at capacity.max_rps."),
    "nothing": (SEARCH_CUT_SHORT, "The target met the limits at no rate that was tried."),
}


@dataclass(frozen=True)
class Window:
    trials: list[Trial]
    problems: list[Problem]
    clock_uncertainty_ns: int


class Driver:
    def __init__(self, hosts: Hosts) -> None:
        self._hosts = hosts
        self._lead = Lead()

    def hosts_for(self, load: Load) -> list[Host]:
        """Numbers beyond the lease's hosts wrap around, so that any spec runs on one machine."""
        hosts = self._hosts.generators
        chosen = dict.fromkeys(hosts[(number - 1) % len(hosts)] for number in load.hosts)
        return list(chosen or hosts)[: 1 if load.capacity else None]

    def placement(self, host: Host, scenario: Scenario, *, upstream: bool = False) -> Placement:
        workers = sum(
            load.workers
            for load in scenario.load
            for sender in self.hosts_for(load)
            if sender.shares_cpus_with(host)
        )
        target = host.shares_cpus_with(self._hosts.target)
        return place(host.machine.cpus, workers, target=target, upstream=upstream)

    def drive(
        self,
        targets: Sequence[RunningTarget],
        schedule: Schedule,
        neighbours: Neighbours | None,
        *,
        rest: bool,
        show: Show | None = None,
    ) -> Window:
        schedule = replace(schedule, watched=show is not None and is_worth_watching(schedule))
        host, names = self._hosts.target, [each.process for each in targets if each.process]
        scenario, generators = schedule.scenario, self._generators(schedule.scenario)
        clocks = Clocks.of(self._hosts)
        offsets = clocks.offsets
        unloaded = host.sample_at(names)() if scenario.opening_ns else None
        scrapers = [Scraper(each, scenario) for each in targets]

        with ExitStack() as stack:
            flags = [stack.enter_context(each.prepared(schedule)) for each in generators]
            for scraper in scrapers:
                scraper.fetch()
            start = time.time_ns() + self._lead_for(generators, len(targets), clocks)
            ours = [each for each in generators if not each.load.tool]
            opens = start + (schedule.warmup_ns if ours else 0)
            due = [
                opens if each.load.tool else start + offsets[each.host] + each.stagger_ns(scenario)
                for each in generators
            ]
            window = opens + offsets[host]
            end = window + schedule.total_ns - schedule.warmup_ns
            for target in targets:
                target.on_window(window, end)
            # Another tool ends late by as long as it took to start.
            ends_on_time = ours == generators or scenario.opening_ns
            # Nobody knows beforehand when a search takes its best step, or when it ends.
            times = () if scenario.capacity or not names else reading_times(scenario.duration)
            instants = () if scenario.capacity else (window, end) if ends_on_time else (window,)
            edges = [host.sample_at(names, at) for at in instants]
            midway = {at: host.sample_at(names, window + len(targets) * at) for at in times}
            if show and schedule.watched:
                watcher = Watcher(host, [each.process for each in targets], generators, schedule)
                stack.enter_context(watcher.showing(show))
            for generator, own, instant in zip(generators, flags, due, strict=True):
                stack.enter_context(generator.running(schedule, own, instant))
            scrape_under_load(scrapers, opens, end - offsets[host])
            reports = [_finish(generator, schedule, targets[0]) for generator in generators]
        overrun = time.time_ns() + offsets[host] - end
        samples = [edge() for edge in edges]
        samples += [host.sample_at(names)()] if len(samples) < 2 else []
        first, last = samples[0], samples[-1]
        resting = self._rest(names, schedule, offsets[host]) if rest else None
        disturbances = neighbours.disturbances(offsets[host]) if neighbours else []

        trials, seen = [], [each for report in reports for each in report.validity.problems]
        for index, target in enumerate(targets):
            loads = [(each, r.sides[index]) for each, r in zip(generators, reports, strict=True)]
            endpoint = target.endpoint
            target.require_helpers()
            require_health_in_each_kind(endpoint, loads, seen)
            observed = Observed(
                endpoint.usage_in(first),
                endpoint.usage_in(last),
                _cores_used(endpoint, *resting) if resting else None,
                endpoint.startup_ns,
                endpoint.capacity,
                [(at, endpoint.usage_in(sample())) for at, sample in midway.items()],
                endpoint.usage_in(unloaded) if unloaded else None,
            )
            requests = Samples.of(loads, offsets, disturbances)
            trial = make_trial(loads, requests, observed, schedule)
            trials.append(trial if target.process else seen_from_outside(trial))
            if show:
                show(index, LiveFigures.of(trials[-1]))
        delay = max(each.started_unix_ns - at for each, at in zip(reports, due, strict=True))
        problems = self._problems(reports, delay, schedule)
        if all(trial.unfiltered for trial in trials):
            # The requests that the generator held up are no longer in the metrics.
            problems = [each for each in problems if each.code not in _OF_LATENESS]
        for index, scraper in enumerate(scrapers):
            trials[index], unread = scraper.complete(trials[index])
            problems += unread
        if ours != generators and len(scenario.load) > 1:
            problems += [_STAGGERED] * (overrun > MAX_OVERRUN_SHARE * scenario.duration)
        if names and scenario.opening_ns and last.unix_ns - end > IDLE_LINGER_NS:
            problems.append(_LATE_READING)
        return Window(trials, problems, clocks.uncertainty_ns)

    def _lead_for(self, generators: Sequence[Generator], sides: int, clocks: Clocks) -> int:
        loads = {each.load_index: each.load for each in generators}.values()
        connections = sides * sum(load.connections for load in loads if load.kind == "requests")
        return (
            self._lead.ns
            + connections * LEAD_NS_PER_CONNECTION
            + (len(loads) - 1) * LEAD_NS_PER_EXTRA_LOAD
            + len(generators) * ROUND_TRIPS_PER_START * clocks.round_trip_ns
        )

    def _generators(self, scenario: Scenario) -> list[Generator]:
        generators, hosts = [], self._hosts.generators
        free: dict[Host, Iterator[int]] = {}
        for host in hosts:
            placement = self.placement(host, scenario)
            # Hosts on one machine deal its cores out among themselves.
            dealer = next(each for each in hosts if each.shares_cpus_with(host))
            cpus = free.setdefault(dealer, iter(placement.generator_workers))
            for index, load in enumerate(scenario.load):
                if host in (sharing := self.hosts_for(load)):
                    own = [next(cpus) for _ in range(load.workers)]
                    share = (sharing.index(host), len(sharing))
                    runner = ToolRun if load.tool else Generator
                    generators.append(runner(host, index, load, *share, own, not placement.crowded))
        # Ours wait for their instant by themselves, so they are started first.
        return sorted(generators, key=lambda each: bool(each.load.tool))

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
        scenario, hosts = schedule.scenario, len(self._hosts.generators)
        if any(number > hosts for load in scenario.load for number in load.hosts):
            message = f"Loads share hosts that the spec keeps apart: the lease has only {hosts}."
            problems.append(Problem(code="few_hosts", message=message, invalidates=False))
        if search := reports[0].sides[0].capacity:
            if ending := _SEARCH_ENDINGS.get(search.limited_by if search.rps else "nothing"):
                problems.append(Problem(code=ending[0], message=ending[1], invalidates=False))
        elif delay > _lateness_borne(schedule):
            self._lead.was_late(delay)
            message = "A generator was not ready at the agreed instant."
            problems.append(Problem(code="late_start", message=message, invalidates=True))
        else:
            self._lead.was_punctual()
        return problems


def _lateness_borne(schedule: Schedule) -> float:
    """A late load also ends late, and has the target to itself meanwhile, whatever the warm-up."""
    is_alone = len(schedule.scenario.load) == 1
    length = schedule.total_ns - (0 if is_alone else schedule.warmup_ns)
    return max(LATE_START_SHARE * length, 5 * MILLISECOND)


def _finish(generator: Generator, schedule: Schedule, first: RunningTarget) -> Report:
    report = generator.finish(schedule)
    if symptom := stopped_as(report):
        share = f"{100 * (first.destination.stops_at_error_rate or 0):g}%"
        cause = f"more than {share} of the requests {symptom}"
        raise first.endpoint.failure(f"gets no more load, as {cause}")
    return report


def _cores_used(target: Endpoint, before: Sample, after: Sample) -> float:
    cpu_ns = target.usage_in(after).cpu_ns - target.usage_in(before).cpu_ns
    return max(0, cpu_ns) / max(1, after.unix_ns - before.unix_ns)
