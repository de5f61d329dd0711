"""What a change in a scenario's replies does to the verdicts of its metrics."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

from tailwatch.core.results.comparison import MetricChange
from tailwatch.core.results.rounds import Round
from tailwatch.core.verdict import Verdict
from tailwatch_workers.measuring.common.plan import SIZES_ONLY, Plan
from tailwatch_workers.measuring.judge.acceptance import how_to_accept
from tailwatch_workers.measuring.judge.reply_changes import (
    Kind,
    ReplyChange,
    describe,
    reply_changes,
)


@dataclass(frozen=True)
class ReplyVerdict:
    name: str
    """What a user would accept: the scenario, or its sweep."""
    changes: Sequence[ReplyChange]
    is_accepted: bool

    @classmethod
    def of(cls, name: str, plan: Plan, rounds: Sequence[Round]) -> Self:
        scenario = plan.scenarios[name]
        # Variants send different loads, so their replies are meant to differ.
        sends_one_load = plan.paired and name not in plan.baselines
        changes = reply_changes(scenario, rounds) if sends_one_load else []
        is_of_sizes = all(each.kind is not Kind.OTHER_WORK for each in changes)
        is_accepted = plan.accepts(name) or (is_of_sizes and plan.accepts(name, SIZES_ONLY))
        return cls(scenario.case.sweep if scenario.case else name, changes, is_accepted)

    @property
    def ends_the_comparison(self) -> bool:
        """Whether more rounds could not alter the verdicts."""
        return bool(not self.is_accepted and self._of(Kind.OTHER_WORK))

    def applied_to(self, change: MetricChange) -> MetricChange:
        is_regressed = change.verdict is Verdict.REGRESSED
        if (errors := self._of(Kind.ERRORS)) and not is_regressed:
            return change.overruled(Verdict.FAILED, describe(errors))
        if self.is_accepted or change.verdict is Verdict.FAILED:
            return change
        # A build that is slower although it sends less has regressed, whatever else it did.
        if self._of(Kind.OTHER_WORK) or (self._of(Kind.LESS_WORK) and not is_regressed):
            what = describe(self._of(Kind.OTHER_WORK, Kind.LESS_WORK))
            advice = how_to_accept(self.name + ("" if self._of(Kind.OTHER_WORK) else SIZES_ONLY))
            failed = change.overruled(Verdict.FAILED, f"{what} {advice}")
            return failed.model_copy(update={"changed_work": True, "broke_limit": False})
        if (mended := self._of(Kind.MENDED)) and not change.broke_limit:
            note = f"{describe(mended)} Base does less work, so it is no yardstick."
            return change.overruled(Verdict.INCONCLUSIVE, note)
        if is_regressed and self.changes:
            return change.overruled(
                change.verdict, f"{describe(self.changes)} {change.note}".strip()
            )
        return change

    @property
    def base_is_no_yardstick(self) -> bool:
        return bool(not self.is_accepted and self._of(Kind.MENDED))

    def notices(self) -> Iterator[str]:
        if self.is_accepted and (changes := self._of(*(set(Kind) - {Kind.ERRORS}))):
            yield f"this change was accepted. {describe(changes)}"
        elif larger := self._of(Kind.MORE_WORK):
            yield describe(larger)

    def _of(self, *kinds: Kind) -> list[ReplyChange]:
        return [each for each in self.changes if each.kind in kinds]
