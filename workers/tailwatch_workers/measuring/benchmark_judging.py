"""The verdicts of a scenario that is a command, whose benchmarks are known only once it has run."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

from tailwatch.results.comparison import MetricChange
from tailwatch.results.metrics import split_name
from tailwatch.results.rounds import Side
from tailwatch.spec.scenario import DEFAULT_BUDGET_ROUNDS
from tailwatch.spec.watch import covers
from tailwatch.stats.compare import ALPHA, judge
from tailwatch.stats.intervals import first_look
from tailwatch.stats.verdict import Rule, Verdict
from tailwatch_workers.measuring.benchmark_trials import failure_code
from tailwatch_workers.measuring.judging import Standing

NAMES_SHOWN = 10

_SIDES: tuple[Side, Side] = ("base", "head")


class BenchmarkStanding(Standing):
    @property
    def fair_turn(self) -> int:
        """The more benchmarks, the later the first verdict."""
        return DEFAULT_BUDGET_ROUNDS + first_look(ALPHA / self.family_size) - first_look(ALPHA)

    @property
    def watched(self) -> list[MetricChange]:
        """The worst first, since there may be hundreds."""
        changes = (
            [self._concluded(*each) for each in self._judged] if self.plan.paired else self._alone()
        )
        order = list(Verdict)
        return sorted(changes, key=lambda each: (order.index(each.verdict), -abs(each.change or 0)))

    def progress(self) -> str:
        decided = sum(decided for _, decided in self._judged) if self.plan.paired else 0
        return f", {decided} of {len(self._judged)} metrics decided" if decided else ""

    def error_note(self, subject: str = "") -> str | None:
        return None

    def notices(self) -> Iterator[str]:
        yield from super().notices()
        if not self.plan.paired:
            return
        base, head = (self._benchmarks(side) for side in _SIDES)
        if head and not base:
            yield "base predates this scenario and cannot run it, so every benchmark is new."
            return
        new, gone = "new in head, so with no baseline", "gone from head"
        if self.plan.of_variants and self.scenario.command:
            gone, new = (f"only in {each}" for each in self.scenario.command.variant_names)
        for what, names in ((new, head - base), (gone, base - head)):
            if names:
                yield f"{what}: {_listed(sorted(names))}."

    @cached_property
    def _rules(self) -> dict[str, Rule]:
        failed = {name for side in _SIDES for name in self._failures(side)}
        plains = {split_name(name)[1] for name in self.scenario.watch.root}
        # A benchmark that fails on every try is seen nowhere else.
        unseen = sorted(failed - {split_name(name)[0] for name in self._measured})
        names = [*self._measured, *(f"{name}.{each}" for name in unseen for each in sorted(plains))]
        return self.scenario.watch.applied_to(names).rules()

    @cached_property
    def _judged(self) -> list[tuple[MetricChange, bool]]:
        judged = (self._judge_benchmark(metric, rule) for metric, rule in self._rules.items())
        return [each for each in judged if each] + [(each, True) for each in self._unmatched()]

    def _judge_benchmark(self, metric: str, rule: Rule) -> tuple[MetricChange, bool] | None:
        """None where there is nothing to judge, and a warning says why."""
        benchmark, _ = split_name(metric)
        if (reason := self._failures("head").get(benchmark)) and not self._has("head", metric):
            if benchmark in self._failures("base") and not self._has("base", metric):
                return None
            return self._lacking(metric, rule, Verdict.FAILED, reason), True
        if self._has("base", metric) and self._has("head", metric):
            return self._judge(metric, rule)
        if self._has("head", metric):
            return self._against_limits(metric, rule) if rule.has_limit else None
        if metric in self.scenario.watch.root and self._has("base", metric):
            note = f"{metric} is watched by name, and is missing for head, though base has it."
            return self._lacking(metric, rule, Verdict.FAILED, note), True
        return None

    def _against_limits(self, metric: str, rule: Rule) -> tuple[MetricChange, bool]:
        values = self._values("head", metric)
        found = judge(values, values, replace(rule, threshold=None), family_size=self.family_size)
        unknown = dict.fromkeys(("base", "change", "low", "high"))
        outcome = vars(found) | unknown | {"note": "Base lacks it, so only its limits are judged."}
        return self._change(metric, rule, **outcome), found.decided

    def _alone(self) -> list[MetricChange]:
        failed = [
            self._lacking(metric, rule, Verdict.FAILED, reason)
            for metric, rule in self._rules.items()
            if (reason := self._failures("head").get(split_name(metric)[0]))
            and not self._has("head", metric)
        ]
        failing = {each.metric for each in failed}
        limits = [each for each in self._limits() if each.metric not in failing]
        return [*failed, *limits, *self._unmatched()]

    def _unmatched(self) -> Iterator[MetricChange]:
        """A slip in a name must not pass for a benchmark that is well."""
        for pattern, rule in self.scenario.watch.rules().items():
            if self.rounds and not any(covers(pattern, name) for name in self._rules):
                note = f"No benchmark gives {pattern}. There are: {_listed(self._measured)}."
                yield self._lacking(pattern, rule, Verdict.INCONCLUSIVE, note)

    def _lacking(self, metric: str, rule: Rule, verdict: Verdict, note: str) -> MetricChange:
        return self._change(metric, rule, verdict=verdict, rounds=0, note=note)

    def _missing(self, change: MetricChange) -> MetricChange:
        note = f"{change.metric} is missing from most rounds."
        return change.model_copy(update={"verdict": Verdict.INCONCLUSIVE, "note": note})

    def _benchmarks(self, side: Side) -> set[str]:
        names = {name for each in self.rounds for name in each.trials[side].metrics}
        return {split_name(name)[0] for name in names} | self._failures(side).keys()

    def _failures(self, side: Side) -> dict[str, str]:
        return self._failures_by_side[side]

    @cached_property
    def _failures_by_side(self) -> dict[Side, dict[str, str]]:
        problems = {p.code: p.message for each in self.rounds for p in each.problems}
        return {
            side: {
                code.removeprefix(failure_code(side)): message
                for code, message in problems.items()
                if code.startswith(failure_code(side))
            }
            for side in _SIDES
        }


def _listed(names: Sequence[str]) -> str:
    more = f", and {len(names) - NAMES_SHOWN} more" if len(names) > NAMES_SHOWN else ""
    return (", ".join(names[:NAMES_SHOWN]) or "none") + more
