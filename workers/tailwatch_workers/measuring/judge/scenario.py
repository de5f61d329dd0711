"""Where one scenario stands: whether it needs more rounds, and its verdicts so far."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean, median

from tailwatch.core.metrics.definitions import MEMORY_GROWTH
from tailwatch.core.metrics.names import in_order, metric_named, split_name
from tailwatch.core.quantities import SECOND
from tailwatch.core.results.comparison import MetricChange, MetricValue
from tailwatch.core.results.rounds import Round, Side, by_start, values_of
from tailwatch.core.spec.scenario import DEFAULT_BUDGET_ROUNDS, Scenario
from tailwatch.core.stats.compare import typical
from tailwatch.core.stats.leaks import MemoryGrowth, judge_growth
from tailwatch.core.units import Unit, format_value
from tailwatch.core.verdict import Rule, Verdict
from tailwatch_workers.measuring.common.plan import Plan
from tailwatch_workers.measuring.judge import undecided
from tailwatch_workers.measuring.judge.metric import (
    judge_metric,
    large_change_in_few_requests,
    pairs,
    rare_faults,
)
from tailwatch_workers.measuring.judge.missing_metrics import (
    MEMORY_NEEDS,
    TOO_SLOW_FOR_MEMORY,
    why_missing,
)
from tailwatch_workers.measuring.judge.reply_verdicts import ReplyVerdict
from tailwatch_workers.measuring.rounds.error_rates import ErrorRates
from tailwatch_workers.measuring.rounds.memory_growth import growth_by_side
from tailwatch_workers.measuring.rounds.pairing import Choice, choose_pairing
from tailwatch_workers.measuring.rounds.time_budget import Effort
from tailwatch_workers.measuring.rounds.warmup import warmup_notice

MAX_ROUNDS = 500
# A comparison that looks bad when its default budget ends may use this many budgets in all.
MAX_BUDGETS = 4
# Errors and missing metrics are plain to see, but one round could be an accident.
ROUNDS_TO_GIVE_UP = 3
_OVER_A_SOAK: dict[str, Callable[[list[float]], float]] = {"mean": fmean, "sum": sum, "max": max}


@dataclass(frozen=True)
class Standing:
    """Where one scenario of a comparison stands."""

    name: str
    scenario: Scenario
    plan: Plan
    choice: Choice
    rounds: Sequence[Round]
    """Only the timing rounds of the chosen pairing and slice."""
    family_size: int
    all_rounds: Sequence[Round]

    @classmethod
    def of(cls, name: str, plan: Plan, rounds: Sequence[Round]) -> "Standing":
        scenario, own = plan.scenarios[name], [each for each in rounds if each.scenario == name]
        choice = choose_pairing(scenario, own) if plan.paired else Choice("sequential")
        counted = [each for each in own if choice.counts(each)]
        return cls(name, scenario, plan, choice, counted, plan.family_size(rounds), own)

    @property
    def fair_turn(self) -> int:
        """The starts that it gets, however slow they are, unless it has a budget of its own."""
        return DEFAULT_BUDGET_ROUNDS

    def progress(self) -> str:
        changes = [each for each in self.watched if each.change is not None]
        return "".join(f", {each.metric} {each.estimate_text()}" for each in changes)

    def notices(self) -> Iterator[str]:
        """What a reader should know that no one round shows."""
        steal = fmean([each.steal for each in self.rounds] or [0])
        if steal > undecided.NOTABLE_STEAL:
            yield f"the hypervisor took {steal:.0%} of the CPU time."
        if notice := warmup_notice(self.scenario, self.effort.warmup, self.rounds):
            yield notice
        yield from self._errors.notices()
        yield from self.replies.notices()
        rule = self._rules.get(MEMORY_GROWTH)
        # With no base, only a limit gives it a verdict.
        if rule and not (rule.has_limit or self.plan.paired):
            if "head" not in self.memory:
                yield f"{MEMORY_GROWTH} is missing: {MEMORY_NEEDS}."
            elif rate := self.memory["head"].rate:
                yield f"memory kept growing, by {format_value(rate, Unit.BYTES)} a request."

    @cached_property
    def starts(self) -> list[list[Round]]:
        return by_start(self.rounds)

    @cached_property
    def replies(self) -> ReplyVerdict:
        return ReplyVerdict.of(self.name, self.plan, self.rounds)

    @property
    def _is_head_broken(self) -> bool:
        return self._errors.head_mostly_fails or self.replies.ends_the_comparison

    @property
    def effort(self) -> Effort:
        return Effort.after(self.scenario, self.all_rounds, paired=self.plan.paired)

    @property
    def seconds(self) -> float:
        """Those that count against the budget."""
        return sum(each.seconds for each in self.rounds)

    @property
    def total_seconds(self) -> float:
        return sum(each.seconds for each in self.all_rounds)

    @property
    def finished(self) -> bool:
        if self.scenario.soak:
            return len(self.rounds) >= self.scenario.windows or bool(self.error_note())
        return self.has_timed_enough and not self.lacks_memory_round

    @property
    def lacks_memory_round(self) -> bool:
        is_done = any(each.purpose == "memory" for each in self.all_rounds)
        is_wanted = MEMORY_GROWTH in self.scenario.watch.root
        return is_wanted and not is_done and not self._is_head_broken

    @property
    def has_timed_enough(self) -> bool:
        if len(self.rounds) >= MAX_ROUNDS or self._has_spent(MAX_BUDGETS):
            return True
        if self.plan.rounds is not None:
            return len(self.rounds) >= self.plan.rounds or self._has_spent(1)
        has_enough = len(self.rounds) >= ROUNDS_TO_GIVE_UP
        if has_enough and self._is_head_broken:
            return True
        if self._has_spent(1):
            return not any(self._is_worth_more(each) for each, done in self._judged if not done)
        return has_enough and all(decided for _, decided in self._judged)

    def _is_worth_more(self, change: MetricChange) -> bool:
        """Whether a metric that is still open gets more than the default budget."""
        faults = rare_faults(self.starts, change.metric, self._rules[change.metric])
        if faults and not faults.are_ruled_out:
            return True
        # Among hundreds of microbenchmarks, some estimate would always look bad.
        return (undecided.is_suspect if self.scenario.command else undecided.looks_bad)(change)

    def _has_spent(self, budgets: int) -> bool:
        """A budget that the user chose is never extended."""
        spent = self.seconds * SECOND
        if self.scenario.budget:
            return spent >= self.scenario.budget
        # Slow starts, as of a deployment, must not use up a budget that nobody chose.
        has_had_its_turn = len(self.starts) >= budgets * self.fair_turn
        return has_had_its_turn and spent >= budgets * self.scenario.time_budget

    @property
    def watched(self) -> list[MetricChange]:
        if not self.plan.paired:
            return list(self._limits())
        changes = [self._concluded(self._checked(each), done) for each, done in self._judged]
        if rule := self._rules.get(MEMORY_GROWTH):
            changes.append(self._memory_change(rule))
        return changes

    @property
    def unwatched(self) -> list[MetricChange]:
        changes = (
            self._judge(name, metric_named(name).rule())[0]
            for name in self._measured
            if name not in self._rules
        )
        return [change for change in changes if change.rounds]

    def values(self, side: Side) -> list[MetricValue]:
        values = []
        for name in in_order([*self._measured, MEMORY_GROWTH]):
            if found := self._values(side, name):
                overall = self._over_the_soak(name, found)
                samples = self._by_start(side, name) or found
                value, low, high = typical(samples) if overall is None else (overall, None, None)
                figures = {"value": value, "low": low, "high": high, "rounds": len(found)}
                about = {"scenario": self.name, "metric": name, "unit": metric_named(name).unit}
                values.append(MetricValue.model_validate(about | figures))
        return values

    def error_note(self, subject: str = "") -> str | None:
        return self._errors.why_head_fails(subject)

    @property
    def _errors(self) -> ErrorRates:
        return ErrorRates(self.scenario, self.rounds, self.plan.paired)

    @cached_property
    def _measured(self) -> list[str]:
        return in_order(name for r in self.rounds for t in r.trials.values() for name in t.metrics)

    @cached_property
    def memory(self) -> dict[Side, MemoryGrowth]:
        return growth_by_side(self.scenario, self.all_rounds)

    @cached_property
    def _rules(self) -> dict[str, Rule]:
        return self.scenario.watch.rules()

    @cached_property
    def _judged(self) -> list[tuple[MetricChange, bool]]:
        timed = (each for each in self._rules.items() if each[0] != MEMORY_GROWTH)
        return [self._judge(metric, rule) for metric, rule in timed]

    def _values(self, side: Side, metric: str) -> list[float]:
        if metric == MEMORY_GROWTH:
            return [self.memory[side].rate] if side in self.memory else []
        return values_of(self.rounds, side, metric)

    def _by_start(self, side: Side, metric: str) -> list[float]:
        each_start = (values_of(start, side, metric) for start in self.starts)
        return [median(values) for values in each_start if values]

    def _has(self, side: Side, metric: str) -> bool:
        return 2 * len(self._values(side, metric)) >= len(self.rounds)

    def _judge(self, metric: str, rule: Rule) -> tuple[MetricChange, bool]:
        judgement = judge_metric(self.starts, metric, rule, self.family_size)
        change = self._change(metric, rule, **vars(judgement))
        # Rounds that lack it are not a random few: the slowest have the fewest requests.
        if 2 * len(pairs(self.starts, metric)[0]) < len(self.rounds):
            if large := large_change_in_few_requests(self.starts, metric, rule, self.family_size):
                return self._change(metric, rule, **vars(large)), large.decided
            return self._missing(change), True
        return change, judgement.decided

    def _memory_change(self, rule: Rule) -> MetricChange:
        if len(self.memory) < 2:
            errors = self.error_note()
            verdict = Verdict.FAILED if errors else Verdict.INCONCLUSIVE
            note = errors or TOO_SLOW_FOR_MEMORY
            change = self._change(MEMORY_GROWTH, rule, verdict=verdict, rounds=0, note=note)
            return self.replies.applied_to(change)
        found = judge_growth(self.memory["base"], self.memory["head"], rule)
        change = self._change(MEMORY_GROWTH, rule, **vars(found))
        change.pairing = "sequential"
        return self._concluded(self.replies.applied_to(change), is_settled=True)

    def _limits(self) -> Iterator[MetricChange]:
        """With no baseline only limits can be judged, and only by the median trial."""
        for metric, rule in self._rules.items():
            if not rule.has_limit:
                continue
            found = self._values("head", metric)
            change = self._change(metric, rule, verdict=Verdict.UNCHANGED, rounds=len(found))
            if not found:
                yield self._concluded(self._missing(change), is_settled=True)
                continue
            overall = self._over_the_soak(metric, found)
            change.head = median(found) if overall is None else overall
            if not rule.allows(change.head):
                change.verdict, change.broke_limit = Verdict.REGRESSED, True
            yield change

    def _over_the_soak(self, metric: str, windows: list[float]) -> float | None:
        """None where the median window serves."""
        combine = _OVER_A_SOAK.get(metric_named(metric).over_soak)
        return combine(windows) if combine and self.scenario.soak else None

    def _change(self, metric: str, rule: Rule, **outcome: object) -> MetricChange:
        about = {"scenario": self.name, "metric": metric, "unit": metric_named(metric).unit}
        asked = {"threshold": rule.threshold, "max": rule.maximum, "min": rule.minimum}
        pairing = {"pairing": self.choice.pairing}
        return MetricChange.model_validate(about | asked | outcome | pairing)

    def _missing(self, change: MetricChange) -> MetricChange:
        cause, advice = why_missing(change.metric, self._measured)
        if self._has("base", change.metric):
            note = f"{change.metric} is missing for head, though base has it: {cause}."
            return change.overruled(Verdict.FAILED, note)
        note = f"{change.metric} is missing: {cause}. {advice}"
        return change.overruled(Verdict.INCONCLUSIVE, note)

    def _checked(self, change: MetricChange) -> MetricChange:
        """Take back a verdict that the conditions do not support."""
        return self.replies.applied_to(self._checked_for_errors_and_noise(change))

    def _checked_for_errors_and_noise(self, change: MetricChange) -> MetricChange:
        subject, _ = split_name(change.metric)
        if metric_named(change.metric).counts_failures:
            return change
        if note := self._errors.why_base_is_no_yardstick(subject):
            return change.overruled(Verdict.INCONCLUSIVE, note)
        if change.verdict is Verdict.REGRESSED:
            return change
        if errors := self.error_note(subject):
            return change.overruled(Verdict.FAILED, errors)
        if change.verdict is Verdict.UNCHANGED and (note := undecided.doubt(change, self.rounds)):
            return change.overruled(Verdict.INCONCLUSIVE, note)
        return change

    def _concluded(self, change: MetricChange, is_settled: bool) -> MetricChange:
        """An inconclusive metric says what it leaves open, and whether it is suspect.

        It `is_settled` if more rounds would not help, and then its note has the cause already.
        """
        if change.verdict is not Verdict.INCONCLUSIVE:
            return change
        notes = [change.note, undecided.what_went_unseen(change, is_settled=is_settled)]
        if self.rounds and not is_settled:
            notes.append(undecided.explain_noise(change, self.rounds))
        # Head is not to blame for a base that is broken, or that lacks what head adds.
        is_new = change.metric != MEMORY_GROWTH and (
            self._has("head", change.metric) and not self._has("base", change.metric)
        )
        is_excused = (
            is_new
            or self._errors.why_base_is_no_yardstick(split_name(change.metric)[0])
            or self.replies.base_is_no_yardstick
        )
        suspect = undecided.is_suspect(change) and not is_excused
        return change.model_copy(update={"note": " ".join(filter(None, notes)), "suspect": suspect})
