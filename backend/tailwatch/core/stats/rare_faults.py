"""Detects faults that hit only some rounds, such as a freeze or a burst of errors.

The usual interval describes the typical round, and treats such faults as noise. But noise hits base
as often as head, so faults that keep hitting only head are a regression.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import median

import scipy

from tailwatch.core.verdict import Judgement, Rule, Verdict, values_beside

FAULT_FACTOR = 3
"""A faulty round is this many times worse than both the other side's and base's typical round."""
RAREST_FAULT = 1 / 4
"""A comparison goes on until a fault that strikes this share of the rounds would have shown."""
MISS_CHANCE = 0.05
FALSE_ALARM_CHANCE = 0.003
SUSPECT_CHANCE = 0.05
"""Faults that noise would cause this rarely stop a pass, even before they prove a regression."""
# The test bets that this share of the faults is head's. Chance would make it a half.
_HEADS_SHARE = 0.97


@dataclass(frozen=True)
class RareFaults:
    rule: Rule
    in_head: Sequence[tuple[float, float]]
    """Base's and head's value in each round in which head alone had a fault."""
    head_starts: int
    base_starts: int
    """How many starts had such a fault. A start counts once, as its rounds may share one cause."""
    rounds: int
    starts: int

    @classmethod
    def among(
        cls, base: Sequence[float], head: Sequence[float], starts: Sequence[int], rule: Rule
    ) -> "RareFaults":
        typical = median(base)

        def is_fault(value: float, other: float) -> bool:
            usual = max(other, typical)
            breaks_limit = not rule.allows(value) and rule.allows(usual)
            if rule.in_points:
                return breaks_limit or value - usual > (rule.threshold or math.inf)
            is_beyond = rule.threshold is not None and value > usual * (1 + rule.threshold)
            return value > FAULT_FACTOR * usual and (is_beyond or breaks_limit)

        rounds = list(zip(base, head, starts, strict=True))
        in_head = [(b, h, start) for b, h, start in rounds if is_fault(h, b)]
        return cls(
            rule=rule,
            in_head=[(b, h) for b, h, _ in in_head],
            head_starts=len({start for *_, start in in_head}),
            base_starts=len({start for b, h, start in rounds if is_fault(b, h)}),
            rounds=len(rounds),
            starts=len(set(starts)),
        )

    @property
    def excess(self) -> int:
        return max(0, self.head_starts - self.base_starts)

    @property
    def chance_of_noise(self) -> float:
        """A bound from a likelihood ratio, which stays valid however often it is checked."""
        evidence = self.head_starts * math.log(2 * _HEADS_SHARE)
        evidence += self.base_starts * math.log(2 * (1 - _HEADS_SHARE))
        return math.exp(-max(0, evidence))

    @property
    def are_ruled_out(self) -> bool:
        chances = self.starts if self.excess else self.rounds
        return bool(scipy.special.bdtr(self.excess, chances, RAREST_FAULT) < MISS_CHANCE)

    def applied_to(self, typical: Judgement) -> Judgement:
        """The typical round's judgement, unless faults overrule it or have yet to be ruled out."""
        if typical.verdict is Verdict.REGRESSED:
            return typical
        if self.chance_of_noise <= FALSE_ALARM_CHANCE:
            return self._of_faulty_rounds(typical, Verdict.REGRESSED)
        if self.are_ruled_out:
            return typical
        if self.chance_of_noise <= SUSPECT_CHANCE:
            return self._of_faulty_rounds(typical, Verdict.INCONCLUSIVE)
        note = f"{typical.note} {self._describe()}".strip() if self.excess else typical.note
        return replace(typical, decided=False, note=note)

    def _of_faulty_rounds(self, typical: Judgement, verdict: Verdict) -> Judgement:
        """A judgement of the faulty rounds only: their median change, and its range."""
        base, head = (median(side) for side in zip(*self.in_head, strict=True))
        if self.rule.in_points:
            changes = [h - b for b, h in self.in_head]
        else:
            changes = [h / b - 1 for b, h in self.in_head if b]
        change = median(changes) if changes else None
        shown = values_beside(change, base, head, in_points=self.rule.in_points)
        return replace(
            typical,
            verdict=verdict,
            change=change,
            low=min(changes, default=None),
            high=max(changes, default=None),
            base=shown[0],
            head=shown[1],
            decided=verdict is Verdict.REGRESSED,
            broke_limit=verdict is Verdict.REGRESSED and not self.rule.allows(head),
            note=f"{self._describe()} The values shown are from those rounds.",
        )

    def _describe(self) -> str:
        in_base = f"in {self.base_starts}" if self.base_starts else "never"
        return (
            f"Head was far worse than usual in {len(self.in_head)} of {self.rounds} rounds, "
            f"and base {in_base}."
        )
