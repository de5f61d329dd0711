"""The verdicts of one scenario, from its rounds."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean, median

from tailwatch.results.comparison import MetricChange, MetricValue
from tailwatch.results.metrics import (
    in_order,
    is_target_metric,
    kind_measured,
    metric_named,
    split_name,
)
from tailwatch.results.rounds import Round, Side
from tailwatch.spec.quantities import SECOND
from tailwatch.spec.scenario import DEFAULT_BUDGET_ROUNDS, Scenario
from tailwatch.stats.compare import judge, typical
from tailwatch.stats.verdict import Rule, Verdict
from tailwatch_workers.measuring.pairing import Choice, choose_pairing
from tailwatch_workers.measuring.plan import Plan
from tailwatch_workers.measuring.trials import SEARCH_CUT_SHORT

MAX_ROUNDS = 500
NOTABLE_STEAL = 0.02
# Errors and missing metrics are plain to see, but one round could be an accident.
ROUNDS_TO_GIVE_UP = 3
# Errors are usually quick, so with more of them than this the latencies are not comparable.
MAX_EXTRA_ERRORS = 0.01
MOSTLY_ERRORS = 0.5
# A late generator delays both sides alike. That can dilute a change, but not invent one.
MAX_INVALID_SHARE = 0.25
# A leak shows in a soak's last windows, and a stall in one.
_BY_WORST_WINDOW = ("rss", "vsz", "max")
_ERROR_RATES = ("error_rate", "handshake_error_rate")
_OF_ERRORS = (*_ERROR_RATES, "errors", "failed_checks")
_SAMPLES = {"requests": "requests", "handshakes": "handshakes", "idle": "idle connections"}


@dataclass(frozen=True)
class Standing:
    """Where one scenario of a comparison stands."""

    name: str
    scenario: Scenario
    plan: Plan
    choice: Choice
    rounds: Sequence[Round]
    """Only those of the chosen pairing and slice."""
    family_size: int

    @classmethod
    def of(cls, name: str, plan: Plan, rounds: Sequence[Round]) -> "Standing":
        scenario, own = plan.scenarios[name], [each for each in rounds if each.scenario == name]
        choice = choose_pairing(scenario, own) if plan.paired else Choice("sequential")
        counted = [each for each in own if choice.counts(each)]
        return cls(name, scenario, plan, choice, counted, plan.family_size(rounds))

    @property
    def fair_turn(self) -> int:
        """The rounds that it gets, however slow they are, unless it has a budget of its own."""
        return DEFAULT_BUDGET_ROUNDS

    def progress(self) -> str:
        changes = [each for each in self.watched if each.change is not None]
        return "".join(f", {each.metric} {each.estimate_text()}" for each in changes)

    def notices(self) -> Iterator[str]:
        """What a reader should know that no one round shows."""
        if self.rounds and (steal := fmean(each.steal for each in self.rounds)) > NOTABLE_STEAL:
            yield f"the hypervisor took {steal:.0%} of the CPU time."

    @property
    def seconds(self) -> float:
        return sum(each.seconds for each in self.rounds)

    @property
    def finished(self) -> bool:
        if self.scenario.soak:
            return len(self.rounds) >= self.scenario.windows or bool(self._soak_errors())
        # Slow starts, as of a deployment, must not use up a budget that nobody chose.
        has_had_its_turn = self.scenario.budget or len(self.rounds) >= self.fair_turn
        out_of_time = has_had_its_turn and self.seconds * SECOND >= self.scenario.time_budget
        if out_of_time or len(self.rounds) >= MAX_ROUNDS:
            return True
        if self.plan.rounds is not None:
            return len(self.rounds) >= self.plan.rounds
        if len(self.rounds) < ROUNDS_TO_GIVE_UP:
            return False
        for name in _ERROR_RATES:
            if not self._expects_errors(name) and self._rate("head", name) > MOSTLY_ERRORS:
                return True
        return all(decided for _, decided in self._judged)

    @property
    def watched(self) -> list[MetricChange]:
        if not self.plan.paired:
            return list(self._limits())
        return [self._checked(change) for change, _ in self._judged]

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
        for name in self._measured:
            if found := self._values(side, name):
                overall = self._over_the_soak(name, found)
                value, low, high = typical(found) if overall is None else (overall, None, None)
                figures = {"value": value, "low": low, "high": high, "rounds": len(found)}
                about = {"scenario": self.name, "metric": name, "unit": metric_named(name).unit}
                values.append(MetricValue.model_validate(about | figures))
        return values

    def pairs(self, metric: str) -> tuple[list[float], list[float]]:
        """Base's and head's values, from the rounds in which both have one."""
        both = [
            r.trials for r in self.rounds if all(metric in t.metrics for t in r.trials.values())
        ]
        return [t["base"].metrics[metric] for t in both], [t["head"].metrics[metric] for t in both]

    @cached_property
    def _measured(self) -> list[str]:
        return in_order(name for r in self.rounds for t in r.trials.values() for name in t.metrics)

    @cached_property
    def _rules(self) -> dict[str, Rule]:
        return self.scenario.watch.rules()

    @cached_property
    def _judged(self) -> list[tuple[MetricChange, bool]]:
        return [self._judge(metric, rule) for metric, rule in self._rules.items()]

    def _values(self, side: Side, metric: str) -> list[float]:
        sides = (each.trials[side].metrics for each in self.rounds if side in each.trials)
        return [metrics[metric] for metrics in sides if metric in metrics]

    def _rate(self, side: Side, metric: str) -> float:
        return median(self._values(side, metric) or [0])

    def _expects_errors(self, rate: str) -> bool:
        return rate in self._rules or split_name(rate)[1] in self._rules

    def _judge(self, metric: str, rule: Rule) -> tuple[MetricChange, bool]:
        base, head = self.pairs(metric)
        judgement = judge(base, head, rule, family_size=self.family_size if rule.watched else 1)
        change = self._change(metric, rule, **vars(judgement))
        # Rounds that lack it are not a random few: the slowest have the fewest requests.
        if 2 * len(base) < len(self.rounds):
            return self._missing(change), True
        return change, judgement.decided

    def _limits(self) -> Iterator[MetricChange]:
        """With no baseline only limits can be judged, and only by the median trial."""
        for metric, rule in self._rules.items():
            if not rule.has_limit:
                continue
            found = self._values("head", metric)
            change = self._change(metric, rule, verdict=Verdict.UNCHANGED, rounds=len(found))
            if not found:
                yield self._missing(change)
                continue
            overall = self._over_the_soak(metric, found)
            change.head = median(found) if overall is None else overall
            if not rule.allows(change.head):
                change.verdict, change.broke_limit = Verdict.REGRESSED, True
            yield change

    def _over_the_soak(self, metric: str, windows: list[float]) -> float | None:
        """None where the median window serves."""
        if not self.scenario.soak:
            return None
        _, metric = split_name(metric)
        if metric in _ERROR_RATES:
            return fmean(windows)
        if metric in ("requests", "errors", "failed_checks"):
            return sum(windows)
        return max(windows) if metric in _BY_WORST_WINDOW else None

    def _soak_errors(self) -> str | None:
        """As soon as there are more than the whole soak may have."""
        errors, sent = (sum(self._values("head", each)) for each in ("errors", "requests"))
        allowed, done = self.scenario.max_error_rate or 0, len(self.rounds)
        failing = self._values("head", "handshake_error_rate")
        if sum(failing) > allowed * self.scenario.windows:
            return (
                f"{fmean(failing):.1%} of the handshakes failed in {done} windows. "
                f"max_error_rate allows {100 * allowed:g}% of the whole soak."
            )
        if errors * done <= allowed * sent * self.scenario.windows:
            return None
        return (
            f"{errors:,.0f} of {sent:,.0f} requests failed in {done} of {self.scenario.windows} "
            f"windows. max_error_rate allows {100 * allowed:g}% of the whole soak."
        )

    def _change(self, metric: str, rule: Rule, **outcome: object) -> MetricChange:
        about = {"scenario": self.name, "metric": metric, "unit": metric_named(metric).unit}
        asked = {"threshold": rule.threshold, "max": rule.maximum, "min": rule.minimum}
        pairing = {"pairing": self.choice.pairing}
        return MetricChange.model_validate(about | asked | outcome | pairing)

    def _missing(self, change: MetricChange) -> MetricChange:
        needed = metric_named(change.metric).min_samples
        subject, plain = split_name(change.metric)
        samples = _SAMPLES[kind_measured(plain) or "requests"]
        named = f" named {subject}" if subject else ""
        cause = f"it needs {needed:,} {samples}{named} in a trial"
        advice = "Raise the duration or the rate."
        if is_target_metric(plain):
            cause, advice = "the target told no such figure", self._told_instead(subject)
        if 2 * len(self._values("base", change.metric)) >= len(self.rounds):
            note = f"{change.metric} is missing for head, though base has it: {cause}."
            return _overruled(change, Verdict.FAILED, note)
        note = f"{change.metric} is missing: {cause}. {advice}"
        return _overruled(change, Verdict.INCONCLUSIVE, note)

    def _told_instead(self, subject: str) -> str:
        own = [plain for name, plain in map(split_name, self._measured) if name == subject]
        if not own:
            return "`tailwatch measure` lists those that it tells."
        return f"Both sides must have it. Of {subject} there are: {', '.join(own)}."

    def _checked(self, change: MetricChange) -> MetricChange:
        """Take back a verdict that the conditions do not support."""
        subject, plain = split_name(change.metric)
        if plain in _OF_ERRORS:
            return change
        for rate, what in _error_rates(subject):
            if (base := self._rate("base", rate)) - self._rate("head", rate) > MAX_EXTRA_ERRORS:
                note = f"{base:.1%} of base's {what} fail, so it is no yardstick."
                return _overruled(change, Verdict.INCONCLUSIVE, note)
        if change.verdict is Verdict.REGRESSED:
            return change
        if errors := self.error_note(subject):
            return _overruled(change, Verdict.FAILED, errors)
        invalid = sum(not each.valid for each in self.rounds)
        if change.verdict is Verdict.UNCHANGED and invalid > MAX_INVALID_SHARE * len(self.rounds):
            note = f"The generator fell behind in {invalid} rounds, which could hide a change."
            return _overruled(change, Verdict.INCONCLUSIVE, note)
        cut = [p for each in self.rounds for p in each.problems if p.code == SEARCH_CUT_SHORT]
        if (
            plain == "capacity"
            and change.verdict is Verdict.UNCHANGED
            and len(cut) >= len(self.rounds) > 0
        ):
            note = f"{cut[-1].message} That could hide a change."
            return _overruled(change, Verdict.INCONCLUSIVE, note)
        return change

    def error_note(self, subject: str = "") -> str | None:
        if self.scenario.soak:
            return self._soak_errors()
        for rate, what in _error_rates(subject):
            base, head = self._rate("base", rate), self._rate("head", rate)
            is_broken = head > MOSTLY_ERRORS and (base > MOSTLY_ERRORS or not self.plan.paired)
            if is_broken and not self._expects_errors(rate):
                keys = "TLS settings" if "handshake" in rate else "path and headers"
                return f"{head:.0%} of the {what} fail. Check the load's {keys}."
            if self.plan.paired and head - base > MAX_EXTRA_ERRORS:
                return f"{head:.1%} of head's {what} fail, against {base:.1%} of base's."
        return None


def _error_rates(subject: str) -> Iterator[tuple[str, str]]:
    """Each with what it counts. A rare request that always fails hardly moves the scenario's."""
    for rate, what in zip(_ERROR_RATES, ("requests", "handshakes"), strict=True):
        yield rate, what
        if subject:
            yield f"{subject}.{rate}", f"{what} named {subject}"


def _overruled(change: MetricChange, verdict: Verdict, note: str) -> MetricChange:
    return change.model_copy(update={"verdict": verdict, "note": note})
