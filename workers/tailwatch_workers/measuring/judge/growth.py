"""The verdicts of a sweep's curve, and the table of all that a sweep found.

A curve's n-th round is made of its points' n-th rounds, and gives each side one exponent for each
metric. From there an exponent is judged like any metric, with the same intervals.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from tailwatch.core.metrics.definitions import PROCESS_METRICS
from tailwatch.core.metrics.names import GROWTH, grown_metric, is_metric, metric_named, split_name
from tailwatch.core.results.comparison import MetricChange
from tailwatch.core.results.rounds import SIDES, Round, Side, Trial
from tailwatch.core.results.sweeps import (
    Estimate,
    SweepCurve,
    SweepPoint,
    SweepResult,
    SweptParameter,
)
from tailwatch.core.spec.sweep import Case, size_of
from tailwatch.core.stats.growth import growth_exponent
from tailwatch.core.units import Unit
from tailwatch.core.verdict import Rule, Verdict
from tailwatch_workers.measuring.judge.scenario import Standing
from tailwatch_workers.measuring.rounds.pairing import Choice


@dataclass(frozen=True)
class GrowthStanding(Standing):
    points: Sequence[Standing] = ()

    @classmethod
    def through(cls, name: str, points: Sequence[Standing]) -> "GrowthStanding":
        plan = points[0].plan
        scenario = plan.scenarios[name]
        points = sorted(points, key=lambda each: scenario.curve[each.name])
        sizes = tuple(scenario.curve[each.name] for each in points)
        passes = zip(*(each.rounds for each in points), strict=False)
        rounds = [_one_pass(sizes, each, scenario.watch.rules()) for each in passes]
        # Its points may be paired in either way, and are never sized again in whole trials.
        choice = Choice("sequential")
        return cls(name, scenario, plan, choice, rounds, points[0].family_size, rounds, points)

    @property
    def next_point(self) -> Standing:
        return min(self.points, key=lambda each: len(each.rounds))

    @property
    def finished(self) -> bool:
        return not self._rules or super().finished

    @property
    def total_seconds(self) -> float:
        return self.seconds

    @property
    def seconds(self) -> float:
        """The budget is for each point."""
        return max(
            sum(each.seconds for each in point.rounds[: len(self.rounds)]) for point in self.points
        )

    def error_note(self, subject: str = "") -> str | None:
        """A measurement's points report their own."""
        return None

    def _change(self, metric: str, rule: Rule, **outcome: object) -> MetricChange:
        assert self.scenario.case is not None
        return super()._change(metric, rule, **outcome, along=self.scenario.case.along)

    def _missing(self, change: MetricChange) -> MetricChange:
        grown = grown_metric(change.metric)
        note = f"Its growth needs {grown} at every point, and above zero."
        only_head = 2 * len(self._values("base", change.metric)) >= len(self.rounds) > 0
        verdict = Verdict.FAILED if only_head else Verdict.INCONCLUSIVE
        return change.overruled(verdict, note)

    def _checked(self, change: MetricChange) -> MetricChange:
        grown = grown_metric(change.metric) or ""
        for point in self.points:
            errors = point.error_note(split_name(grown)[0])
            if errors and change.verdict is not Verdict.REGRESSED:
                return change.overruled(Verdict.FAILED, f"In {point.name}, {errors}")
            if (checked := point.replies.applied_to(change)).verdict is not change.verdict:
                return checked.overruled(checked.verdict, f"In {point.name}: {checked.note}")
        # A late generator can hide a change in latency, but not one in start-up time or memory.
        return change if grown in PROCESS_METRICS else super()._checked(change)


def _one_pass(sizes: tuple[float, ...], rounds: Sequence[Round], rules: dict[str, Rule]) -> Round:
    trials = {
        side: Trial(
            metrics=_exponents(sizes, [each.trials[side].metrics for each in rounds], rules),
            latency=[],
            utilisation=0,
        )
        for side in rounds[0].trials
    }
    return rounds[-1].model_copy(update={"trials": trials})


def _exponents(
    sizes: tuple[float, ...], points: Sequence[dict[str, float]], rules: dict[str, Rule]
) -> dict[str, float]:
    found: dict[str, float] = {}
    for name in sorted(set(points[0]).intersection(*points)):
        metric, growth = metric_named(name), f"{name}.{GROWTH}"
        is_telling = metric.unit is not Unit.FRACTION and metric.has_growth
        if (is_telling or growth in rules) and is_metric(growth):
            values = tuple(each[name] for each in points)
            exponent = growth_exponent(sizes, values, higher_is_better=metric.higher_is_better)
            found |= {} if exponent is None else {growth: exponent}
    return found


def summarize_sweeps(standings: Sequence[Standing]) -> list[SweepResult]:
    sweeps: dict[str, list[tuple[Case, Standing]]] = {}
    for each in standings:
        if (case := each.scenario.case) and (case.values or case.points):
            sweeps.setdefault(case.sweep, []).append((case, each))
    return [_summary(name, cases) for name, cases in sweeps.items()]


def _summary(name: str, cases: Sequence[tuple[Case, Standing]]) -> SweepResult:
    points = [
        SweepPoint(scenario=each.name, values=dict(case.values), metrics=_estimates(each))
        for case, each in cases
        if not case.points
    ]
    curves = [
        SweepCurve(
            scenario=each.name,
            along=case.along,
            values=dict(case.values),
            exponents=_estimates(each),
        )
        for case, each in cases
        if case.points
    ]
    parameters = [_parameter(each, points) for each in points[0].values]
    return SweepResult(name=name, parameters=parameters, points=points, curves=curves)


def _parameter(name: str, points: Sequence[SweepPoint]) -> SweptParameter:
    values = list(dict.fromkeys(each.values[name] for each in points))
    sizes = [size for size in map(size_of, values) if size is not None]
    is_numeric = len(set(sizes)) == len(values)
    return SweptParameter(name=name, values=values, sizes=sizes if is_numeric else None)


def _estimates(standing: Standing) -> dict[Side, dict[str, Estimate]]:
    """A curve's are under the names of the metrics that grow."""
    sides = {side: standing.values(side) for side in SIDES}
    return {
        side: {grown_metric(v.metric) or v.metric: Estimate(**vars(v)) for v in values}
        for side, values in sides.items()
        if values
    }
