"""Decides how a change in a scenario's responses affects the verdicts of its metrics."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

from tailwatch.core.results.comparison import MetricChange
from tailwatch.core.results.rounds import Round
from tailwatch.core.verdict import Verdict
from tailwatch_workers.measuring.common.plan import SIZES_ONLY, Plan
from tailwatch_workers.measuring.judge.acceptance import how_to_accept
from tailwatch_workers.measuring.judge.reply_changes import (
    ChangeKind,
    ReplyChange,
    describe,
    reply_changes,
)


@dataclass(frozen=True)
class ReplyVerdict:
    name: str
    """The name that a commit message would accept: the scenario's, or its sweep's."""
    changes: Sequence[ReplyChange]
    is_accepted: bool

    @classmethod
    def of(cls, name: str, plan: Plan, rounds: Sequence[Round]) -> Self:
        scenario = plan.scenarios[name]
        # Variants send different loads, so their replies are meant to differ.
        sends_one_load = plan.paired and name not in plan.baselines
        changes = reply_changes(scenario, rounds) if sends_one_load else []
        is_of_sizes = all(each.kind is not ChangeKind.OTHER_WORK for each in changes)
        is_accepted = plan.accepts(name) or (is_of_sizes and plan.accepts(name, SIZES_ONLY))
        return cls(scenario.case.sweep if scenario.case else name, changes, is_accepted)

    @property
    def ends_the_comparison(self) -> bool:
        """Whether the verdicts are final, whatever more rounds might show."""
        return bool(not self.is_accepted and self._of(ChangeKind.OTHER_WORK))

    def applied_to(self, change: MetricChange) -> MetricChange:
        is_regressed = change.verdict is Verdict.REGRESSED
        if (errors := self._of(ChangeKind.ERRORS)) and not is_regressed:
            return change.overruled(Verdict.FAILED, describe(errors))
        if self.is_accepted or change.verdict is Verdict.FAILED:
            return change
        # A build that is slower even though it sends less has regressed.
        if self._of(ChangeKind.OTHER_WORK) or (self._of(ChangeKind.LESS_WORK) and not is_regressed):
            what = describe(self._of(ChangeKind.OTHER_WORK, ChangeKind.LESS_WORK))
            suffix = "" if self._of(ChangeKind.OTHER_WORK) else SIZES_ONLY
            advice = how_to_accept(self.name + suffix)
            failed = change.overruled(Verdict.FAILED, f"{what} {advice}")
            return failed.model_copy(update={"changed_work": True, "broke_limit": False})
        if (mended := self._of(ChangeKind.FIXED)) and not change.broke_limit:
            note = (
                f"{describe(mended)} Base does less work than head, so their speeds cannot be "
                "compared."
            )
            return change.overruled(Verdict.INCONCLUSIVE, note)
        if is_regressed and self.changes:
            note = f"{describe(self.changes)} {change.note}".strip()
            return change.overruled(change.verdict, note)
        return change

    @property
    def base_is_unusable(self) -> bool:
        return bool(not self.is_accepted and self._of(ChangeKind.FIXED))

    def notices(self) -> Iterator[str]:
        if self.is_accepted and (changes := self._of(*(set(ChangeKind) - {ChangeKind.ERRORS}))):
            yield f"this change was accepted. {describe(changes)}"
        elif larger := self._of(ChangeKind.MORE_WORK):
            yield describe(larger)

    def _of(self, *kinds: ChangeKind) -> list[ReplyChange]:
        return [each for each in self.changes if each.kind in kinds]
