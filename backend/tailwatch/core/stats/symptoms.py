"""The symptoms that a bisection looks for, and how it interprets a comparison for each."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass

from tailwatch.core.verdict import Judgement, Rule, Verdict

# This stands in for a change from or to zero, so that sums of changes stay finite.
_ENDLESS = 50.0
# How much of a regression an undecided part must show to be blamed for it.
_MOST = 2 / 3
_NEARLY_ALL = 0.95


@dataclass(frozen=True)
class Symptom(ABC):
    """One way for one metric to regress.

    Harm is a change on a scale where worse is positive and consecutive ranges add up.
    """

    metric: str
    rule: Rule

    @abstractmethod
    def shown(self, judgement: Judgement) -> bool:
        """Whether the comparison proves the symptom."""

    @abstractmethod
    def lies_in(self, part: Judgement, whole_harm: float) -> bool:
        """Whether the first part of a range is a better guess than the rest."""

    @abstractmethod
    def accounted_for(self, part: Judgement, whole_harm: float) -> bool:
        """Whether a part of a range can be blamed for its regression."""

    def holds_all(self, part: Judgement, whole_harm: float) -> bool:
        """Whether a range can shrink to this part and lose none of its regression."""
        return self.accounted_for(part, whole_harm)

    @abstractmethod
    def worth_a_probe(self, harm: float) -> bool:
        """Whether this much unexplained harm could hide another culprit."""

    def harm(self, judgement: Judgement) -> float:
        return self._as_harm(judgement.change, _ENDLESS)

    def harm_bounds(self, judgement: Judgement) -> tuple[float, float]:
        low = self._as_harm(judgement.low, _ENDLESS if judgement.change is None else -_ENDLESS)
        high = self._as_harm(judgement.high, _ENDLESS)
        return min(low, high), max(low, high)

    def surely_worse(self, judgement: Judgement) -> bool:
        return self.harm_bounds(judgement)[0] > 0

    def _as_harm(self, change: float | None, unbounded: float) -> float:
        if change is None:
            rise = unbounded
        elif self.rule.in_points:
            rise = change
        else:
            rise = math.log1p(change) if change > -1 else -_ENDLESS
        return -rise if self.rule.higher_is_better else rise


class BeyondThreshold(Symptom):
    def shown(self, judgement: Judgement) -> bool:
        if judgement.verdict is not Verdict.REGRESSED:
            return False
        return not judgement.broke_limit or self.harm_bounds(judgement)[0] > self._threshold

    def lies_in(self, part: Judgement, whole_harm: float) -> bool:
        return self.shown(part) or self.harm(part) > whole_harm / 2

    def accounted_for(self, part: Judgement, whole_harm: float) -> bool:
        least, most = self.harm_bounds(part)
        likely = least > 0 and most > self._threshold and self.harm(part) >= _MOST * whole_harm
        return self.shown(part) or likely

    def holds_all(self, part: Judgement, whole_harm: float) -> bool:
        _, most = self.harm_bounds(part)
        return self.accounted_for(part, whole_harm) and most >= _NEARLY_ALL * whole_harm

    def worth_a_probe(self, harm: float) -> bool:
        # Use half the threshold, because the harm is noisy and missing a culprit costs more.
        return harm > self._threshold / 2

    @property
    def _threshold(self) -> float:
        threshold = self.rule.threshold or 0.0
        return self._as_harm(-threshold if self.rule.higher_is_better else threshold, _ENDLESS)


class LimitCrossed(Symptom):
    """Base is within the limits and head is not. A limit that base broke already blames nobody."""

    def shown(self, judgement: Judgement) -> bool:
        return judgement.broke_limit and self._allows(judgement.base)

    def lies_in(self, part: Judgement, whole_harm: float) -> bool:
        return not self._allows(part.head)

    def accounted_for(self, part: Judgement, whole_harm: float) -> bool:
        low, high = self.harm_bounds(part)
        crossed = self._allows(part.base) and not self._allows(part.head)
        most = abs(self.harm(part)) >= _MOST * abs(whole_harm)
        return self.shown(part) or (crossed and most and (low > 0 or high < 0))

    def worth_a_probe(self, harm: float) -> bool:
        return False

    def _allows(self, value: float | None) -> bool:
        return value is not None and self.rule.allows(value)


def symptoms_of(metric: str, rule: Rule) -> list[Symptom]:
    symptoms: list[Symptom] = []
    if rule.threshold is not None:
        symptoms.append(BeyondThreshold(metric, rule))
    if rule.has_limit:
        symptoms.append(LimitCrossed(metric, rule))
    return symptoms
