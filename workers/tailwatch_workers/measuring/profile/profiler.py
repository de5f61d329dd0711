"""Runs extra rounds with a profiler on each side. These rounds count toward no verdict."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from statistics import fmean

from tailwatch.core.formats.stacks import ProfileError
from tailwatch.core.metrics.names import grown_metric, metric_named
from tailwatch.core.quantities import SECOND
from tailwatch.core.results.comparison import ComparisonResult, MetricChange
from tailwatch.core.results.profiles import Profile
from tailwatch.core.results.rounds import SIDES, Round, Side, Trial
from tailwatch.core.results.stack_trees import tree_of
from tailwatch.core.results.tally import Tally
from tailwatch.core.spec.model import Spec
from tailwatch.core.spec.profile import Profiling
from tailwatch.core.spec.scenario import Scenario
from tailwatch.core.stats.profile_diff import LOOKS, Costs, mean_interval, moved_functions
from tailwatch.core.stats.wait_time import RequestTiming, extra_wait, seems_to_wait
from tailwatch.core.units import Unit, format_duration
from tailwatch_workers.hosts.host import Host
from tailwatch_workers.measuring.common.sources import Source
from tailwatch_workers.measuring.profile.samplers import Recording, Sampler, period_of_round
from tailwatch_workers.measuring.rounds.measurer import Measurer
from tailwatch_workers.measuring.rounds.pairing import PairingChoice, slice_length
from tailwatch_workers.measuring.targets.lifecycle import RunningTarget

# Intervals are computed over rounds, so many short rounds tell more than a few long ones.
LONGEST_TRIAL_NS = 2 * SECOND
# A capacity search is profiled at this share of the slower side's capacity.
SHARE_OF_CAPACITY = 0.8
# Once the total cost is known this precisely, more rounds would find nothing important.
SETTLED_SHARE = 0.02

_NOT_ABOUT_SPEED = (Unit.BYTES, Unit.COUNT, Unit.FRACTION)


@dataclass(frozen=True)
class _Profiled:
    recording: Recording
    costs: Costs
    timing: RequestTiming | None


_Rounds = Sequence[tuple[_Profiled, _Profiled]]


def scenarios_to_profile(
    metrics: Iterable[MetricChange], scenarios: Mapping[str, Scenario], spec: Spec
) -> list[str]:
    """The scenarios in which a profile could say why these metrics moved."""
    names = []
    for metric in metrics:
        measured = metric_named(grown_metric(metric.metric) or metric.metric)
        is_about_speed = measured.unit not in _NOT_ABOUT_SPEED
        can_tell = spec.profile.command or (is_about_speed and not spec.target.is_remote)
        if not can_tell or not measured.can_be_profiled or metric.scenario not in scenarios:
            continue
        # A sweep's change in growth is most visible at its largest point.
        points = scenarios[metric.scenario].curve
        name = max(points, key=points.__getitem__, default=metric.scenario)
        if any(load.kind != "idle" for load in scenarios[name].load):
            names.append(name)
    return list(dict.fromkeys(names))


def for_profiling(sources: Mapping[Side, Source], spec: Spec) -> dict[Side, Source]:
    """Give both sides the same `profile.env`, so that their profiles can be compared."""
    env = spec.profile.env

    def with_env(source: Source) -> Source:
        target = source.spec.target.model_copy(update={"env": source.spec.target.env | env})
        return replace(source, spec=source.spec.model_copy(update={"target": target}))

    return {side: with_env(source) if env else source for side, source in sources.items()}


def take_profile(
    measurer: Measurer,
    spec: Spec,
    name: str,
    scenario: Scenario,
    result: ComparisonResult,
    report: Callable[[str], None],
    *,
    may_overrun: bool,
) -> Profile:
    """Profile the installed sides until their difference is explained or the budget is spent.

    With `may_overrun`, the rounds that a first result needs are taken even beyond the budget.
    """
    settings = spec.profile
    if spec.target.is_remote and not settings.command:
        raise ProfileError("a deployed target needs profile.command")
    if scenario.load_to:
        raise ProfileError(f"its load goes to {scenario.load_to}, and not to the target")
    is_sliced = any(each.name == name and each.pairing == "sliced" for each in result.scenarios)
    scenario = _shortened(_at_a_set_rate(name, scenario, result), settings, is_sliced=is_sliced)
    least = LOOKS[0] * len(SIDES) * scenario.longest_load
    if least > settings.budget and not may_overrun:
        raise ProfileError(
            f"it would take {format_duration(least)} or more, which is over profile.budget"
        )
    if any(load.tool for load in scenario.load):
        measurer.prepare_tools({name: scenario})

    rounds: list[tuple[_Profiled, _Profiled]] = []
    first: Round | None = None
    seconds = 0.0
    with measurer.extra_rounds(name, scenario) as extra_round:
        for number in range(1, LOOKS[-1] + 1):
            report(f"Profiling {name}: round {number}")
            slice_ns = slice_length(scenario, first) if is_sliced else None
            choice = PairingChoice("sliced" if is_sliced else "sequential", slice_ns=slice_ns)
            recordings: dict[Side, Recording] = {}
            sampling = partial(_sampling, settings, period_of_round(number), recordings)
            measured = extra_round(choice, sampling)
            first, seconds = first or measured, seconds + measured.seconds
            base, head = (_per_request(measured.trials[side], recordings[side]) for side in SIDES)
            if base and head:
                rounds.append((base, head))
                if len(rounds) in LOOKS and _is_settled(found := _judged(name, rounds), rounds):
                    return found
            elif not rounds and number >= LOOKS[0]:
                break
            has_no_room = seconds * (number + 1) / number * SECOND > settings.budget
            if has_no_room and (number >= LOOKS[0] or not may_overrun):
                break
    if not rounds:
        needed = "requests and stacks in $PROFILE_OUTPUT" if settings.command else "requests"
        raise ProfileError(f"no round had {needed} on both sides")
    profile = _judged(name, rounds)
    if not profile.suspects and not profile.off_cpu:
        profile.notes.append(
            "A larger profile.budget or profile.duration would show smaller changes."
        )
    return profile


def _at_a_set_rate(name: str, scenario: Scenario, result: ComparisonResult) -> Scenario:
    """Replace a capacity search by a fixed rate, so that both sides get the same load."""
    if not scenario.capacity:
        return scenario
    found = (m for m in result.metrics + result.unwatched if m.key == f"{name}/capacity")
    rates = [rate for metric in found for rate in (metric.base, metric.head) if rate]
    if not rates:
        raise ProfileError("the search found no rate at which to profile")
    rate = {"capacity": None, "rps": max(1, round(SHARE_OF_CAPACITY * min(rates)))}
    return scenario.model_copy(update={"load": [scenario.load[0].model_copy(update=rate)]})


def _shortened(scenario: Scenario, settings: Profiling, *, is_sliced: bool) -> Scenario:
    has_tool = any(load.tool for load in scenario.load)
    needs_it_all = has_tool or any(load.follows_a_recording for load in scenario.load)
    duration = settings.duration or (
        scenario.duration if needs_it_all else min(scenario.duration, LONGEST_TRIAL_NS)
    )
    if settings.command or has_tool:
        # Such programs count in whole seconds, and a sliced window holds a trial of each side.
        step = SECOND // 2 if is_sliced else SECOND
        duration = step * math.ceil(duration / step)
    return scenario.model_copy(update={"duration": duration})


@contextmanager
def _sampling(
    settings: Profiling,
    period_ns: int,
    recordings: dict[Side, Recording],
    host: Host,
    running: Mapping[Side, RunningTarget],
) -> Iterator[dict[Side, RunningTarget]]:
    """Yield targets that are sampled while they get load. The samples go into `recordings`."""
    samplers = {side: Sampler(host, each, settings, period_ns) for side, each in running.items()}
    pending: dict[Side, Future[Recording]] = {}
    with ThreadPoolExecutor(len(samplers)) as threads, ExitStack() as stack:

        def begin(side: Side, opens: int, ends: int) -> None:
            pending[side] = threads.submit(samplers[side].record, opens, ends)

        for sampler in samplers.values():
            stack.callback(sampler.stop)
        yield {
            side: replace(each, on_window=partial(begin, side)) for side, each in running.items()
        }
        recordings |= {side: future.result() for side, future in pending.items()}


def _per_request(trial: Trial, recording: Recording) -> _Profiled | None:
    traffic, samples = Tally(trial.traffic), recording.samples
    requests, weight = traffic.count("sent"), sum(samples.weights.values())
    if not requests or not weight:
        return None
    cpu_ns = trial.metrics.get("cpu_per_request", trial.metrics.get("cpu_per_handshake"))
    if cpu_ns is None and recording.cpu_ns is not None:
        cpu_ns = recording.cpu_ns / requests
    # The samples give each stack's share, and the scheduler's exact count gives the total.
    scale = cpu_ns / weight if samples.unit is None and cpu_ns is not None else 1 / requests
    stacks = {stack: scale * each for stack, each in samples.weights.items()}
    latencies, timing = _latencies(trial), None
    if latencies and cpu_ns is not None and recording.utilisation is not None:
        # Waiting for a CPU that another program holds must not count as the target's own wait.
        crowding = recording.crowding
        timing = RequestTiming(latencies, crowding * cpu_ns, crowding * recording.utilisation)
    return _Profiled(recording, Costs(stacks, scale * samples.grain), timing)


def _latencies(trial: Trial) -> tuple[float, float] | None:
    """The median and mean time from send to response, or else the figures that a tool gave."""
    service = Tally(trial.traffic).histogram("request_to_response")
    if service.count:
        return service.value_at(0.5), service.mean
    given = [trial.metrics[name] for name in ("p50", "mean") if name in trial.metrics]
    return (given[0], given[-1]) if given else None


def _judged(name: str, rounds: _Rounds) -> Profile:
    recordings = [each.recording for pair in rounds for each in pair]
    if len({(each.method, each.samples.unit) for each in recordings}) > 1:
        raise ProfileError("the trials gave different kinds of profile")
    first = recordings[0]
    base, head = ([pair[side].costs for pair in rounds] for side in (0, 1))
    wait = extra_wait(_timings(rounds))
    notes = list(dict.fromkeys(note for each in recordings for note in each.notes))
    return Profile(
        scenario=name,
        method=first.method,
        unit=first.samples.unit or (Unit.COUNT if first.cpu_ns is None else Unit.NANOSECONDS),
        rounds=len(rounds),
        base=fmean(each.total for each in base),
        head=fmean(each.total for each in head),
        functions=moved_functions(list(zip(base, head, strict=True))),
        off_cpu=wait is not None,
        extra_latency_ns=wait,
        of_cpu=first.samples.unit is None,
        notes=notes + _unnamed(head),
        stacks=tree_of([each.stacks for each in base], [each.stacks for each in head]),
    )


def _unnamed(trials: Sequence[Costs]) -> list[str]:
    costs = [
        (cost, all(name.endswith("]") for name in stack))
        for each in trials
        for stack, cost in each.stacks.items()
        if len(stack) > 1
    ]
    unnamed = sum(cost for cost, is_unnamed in costs if is_unnamed)
    advice = "Most stacks name none of the program's functions. Build it without stripping."
    return [advice] if unnamed > sum(cost for cost, _ in costs) / 2 else []


def _timings(
    rounds: _Rounds,
) -> list[tuple[RequestTiming, RequestTiming]]:
    return [(one.timing, other.timing) for one, other in rounds if one.timing and other.timing]


def _is_settled(profile: Profile, rounds: _Rounds) -> bool:
    # Sleeping also costs some CPU, which must not be blamed while a wait is still possible.
    if profile.of_cpu and (profile.off_cpu or seems_to_wait(_timings(rounds))):
        return profile.off_cpu
    whole = mean_interval([head.costs.total - base.costs.total for base, head in rounds])
    named = sum(each.change for each in profile.functions)
    if profile.functions and whole.centre and named / whole.centre > 0.5:
        return True
    return max(-whole.low, whole.high) < SETTLED_SHARE * profile.base
