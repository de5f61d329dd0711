"""A comparison as a function of its rounds: what to measure next, and what it all says.

It keeps no state, so a worker can resume from stored rounds.
"""

from collections import Counter
from collections.abc import Generator, Iterator, Sequence
from itertools import groupby
from statistics import fmean

from tailwatch.core.metrics.definitions import MEMORY_GROWTH
from tailwatch.core.results.comparison import (
    METHOD,
    ComparisonResult,
    MetricChange,
    ScenarioSummary,
)
from tailwatch.core.results.rounds import Round
from tailwatch.core.stats.compare import resolution
from tailwatch.core.units import format_duration
from tailwatch.core.verdict import Verdict, overall
from tailwatch_workers.measuring.common.errors import CommitError
from tailwatch_workers.measuring.common.plan import Plan
from tailwatch_workers.measuring.judge.benchmarks import BenchmarkStanding
from tailwatch_workers.measuring.judge.growth import GrowthStanding, summarize_sweeps
from tailwatch_workers.measuring.judge.metric import pairs
from tailwatch_workers.measuring.judge.scenario import Standing
from tailwatch_workers.measuring.rounds.bench import Bench


def standing_of(name: str, plan: Plan, rounds: Sequence[Round]) -> Standing:
    if points := plan.scenarios[name].curve:
        return GrowthStanding.through(name, [standing_of(each, plan, rounds) for each in points])
    return (BenchmarkStanding if plan.scenarios[name].command else Standing).of(name, plan, rounds)


def standings(plan: Plan, rounds: Sequence[Round]) -> list[Standing]:
    return [standing_of(name, plan, rounds) for name, _ in plan.in_order()]


def more_rounds(bench: Bench, plan: Plan, so_far: Sequence[Round]) -> Generator[Round, None, None]:
    """Scenarios take turns, so that each one's rounds are spread over the machine's moods."""
    rounds = list(so_far)
    for scenarios in (plan.scenarios, plan.baselines):
        if any(load.tool for each in scenarios.values() for load in each.load):
            bench.prepare_tools(scenarios)
    while unfinished := [each for each in standings(plan, rounds) if not each.finished]:
        behind = min(unfinished, key=lambda each: len(each.rounds))
        if isinstance(behind, GrowthStanding):
            behind = behind.next_point
        last = rounds[-1].scenario if rounds else behind.name
        if last != behind.name and (pause := plan.scenarios[last].pause):
            bench.pause(pause)
        if plan.of_variants:
            rounds.append(bench.variants_round(behind.name, behind.scenario))
            yield rounds[-1]
            continue
        if not behind.scenario.soak:
            for measured in _next_rounds(bench, behind):
                rounds.append(measured.lean())
                yield measured
            continue
        with bench.soaking(behind.name, behind.scenario, len(behind.rounds)) as windows:
            while not Standing.of(behind.name, plan, rounds).finished:
                window = next(windows)
                rounds.append(window.lean())
                yield window


def _next_rounds(bench: Bench, standing: Standing) -> list[Round]:
    name, scenario = standing.name, standing.scenario
    baseline = standing.plan.baselines.get(name)
    try:
        if standing.has_timed_enough and standing.lacks_memory_round:
            return [bench.memory_round(name, scenario, baseline)]
        return bench.rounds(name, scenario, standing.choice, standing.effort, baseline)
    except CommitError as error:
        if scenario.case:
            error.locate(name)
        raise


def describe_progress(plan: Plan, rounds: Sequence[Round]) -> str:
    standing = standing_of(rounds[-1].scenario, plan, rounds)
    if standing.scenario.soak:
        return f"{standing.name}: window {len(standing.rounds)} of {standing.scenario.windows}"
    if rounds[-1].purpose == "memory":
        return f"{standing.name}: measured memory growth"
    if rounds[-1].purpose == "slicing_check":
        return f"{standing.name}: tried the sliced load in whole trials"
    if not standing.rounds and standing.choice.slice_ns:
        return f"{standing.name}: slices of {format_duration(standing.choice.slice_ns)} from now on"
    if not standing.rounds:
        return f"{standing.name}: starting again in whole trials, as {standing.choice.reason}"
    return f"{standing.name}: round {len(standing.rounds)}{standing.progress()}"


def summarize(plan: Plan, base: str | None, head: str, rounds: Sequence[Round]) -> ComparisonResult:
    scenarios = standings(plan, rounds)
    metrics = [metric for each in scenarios for metric in each.watched]
    # A change of growth explains those at the points, and a leak that of `rss`, so they come first.
    metrics.sort(key=lambda metric: not (metric.along or _is_a_leak(metric)))
    errors = [f"{each.name}: {note}" for each in scenarios if (note := each.error_note())]
    verdict = overall(metric.verdict for metric in metrics) if metrics else None
    failed = bool(errors) and not plan.paired
    versions = [version for version, _ in groupby(each.service_version for each in rounds)]
    changed = [f"The service's version changed meanwhile: {', '.join(versions[:5])}."]
    return ComparisonResult(
        method=METHOD,
        base=base,
        head=head,
        verdict=Verdict.FAILED if failed else verdict,
        suspect=verdict is Verdict.INCONCLUSIVE and not failed and any(m.suspect for m in metrics),
        error="\n".join(errors) if failed else None,
        metrics=metrics,
        unwatched=[metric for each in scenarios if plan.paired for metric in each.unwatched],
        values=[value for each in scenarios for value in each.values("head")],
        scenarios=[
            ScenarioSummary(
                name=each.name,
                tool=each.scenario.tool,
                variants=command.variant_names if (command := each.scenario.command) else [],
                pairing=each.choice.pairing,
                pairing_reason=each.choice.reason,
                rounds=len(each.rounds),
                starts=1 if each.scenario.soak else len(each.starts),
                warmup_ns=warmup.ns if (warmup := each.effort.warmup) else None,
                seconds=round(each.total_seconds, 3),
            )
            for each in scenarios
        ],
        sweeps=summarize_sweeps(scenarios),
        contrast=plan.contrast,
        steal=fmean(each.steal for each in rounds) if rounds else 0,
        service_version=versions[-1] if versions else "",
        warnings=[warning for each in scenarios for warning in _warnings(each)]
        + (changed if len(versions) > 1 else []),
    )


def noise_resolution(plan: Plan, rounds: Sequence[Round]) -> float | None:
    """From a noise check: the smallest change in the typical request that it could have seen."""
    (standing,) = standings(plan, rounds)
    wanted = ("p50", "mean") if standing.scenario.rate else ("throughput",)
    for metric in wanted:
        base, head, _ = pairs(standing.starts, metric)
        if base:
            return resolution(base, head)
    return None


def _is_a_leak(metric: MetricChange) -> bool:
    return metric.metric == MEMORY_GROWTH and metric.verdict is Verdict.REGRESSED


def _warnings(standing: Standing) -> Iterator[str]:
    if standing.scenario.curve:
        return  # Its points have told of it all.
    rounds = standing.rounds
    messages = {problem.code: problem.message for each in rounds for problem in each.problems}
    counts = Counter(code for each in rounds for code in {p.code for p in each.problems})
    if not standing.scenario.watches_a_tail:
        messages.pop("late_tail", None)
    if standing.scenario.pairing == "auto":
        # The guards of pairing choose the slice, so the generator's advice is not for the reader.
        messages.pop("slice_short", None)
    for code, message in messages.items():
        yield f"{standing.name}, in {counts[code]} of {len(rounds)} rounds: {message}"
    yield from (f"{standing.name}: {notice}" for notice in standing.notices())
