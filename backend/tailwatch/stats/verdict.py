"""What is asked of a metric and what is answered. Light enough for any module to import."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum


class Verdict(StrEnum):
    """Listed in order of precedence."""

    REGRESSED = "regressed"
    FAILED = "failed"
    INCONCLUSIVE = "inconclusive"
    IMPROVED = "improved"
    UNCHANGED = "unchanged"


def overall(verdicts: Iterable[Verdict]) -> Verdict:
    """The verdict of a whole comparison. With nothing judged, nothing is known."""
    present = set(verdicts)
    return next((verdict for verdict in Verdict if verdict in present), Verdict.INCONCLUSIVE)


@dataclass(frozen=True)
class Rule:
    """How one metric is watched. With no threshold and no limit it is only estimated."""

    threshold: float | None
    """The smallest change that matters: 0.03 is 3%, or three points with `in_points`."""
    higher_is_better: bool = False
    in_points: bool = False
    """The change is head - base, for a metric that is itself a fraction."""
    maximum: float | None = None
    minimum: float | None = None

    @property
    def has_limit(self) -> bool:
        return self.maximum is not None or self.minimum is not None

    @property
    def watched(self) -> bool:
        return self.threshold is not None or self.has_limit

    def allows(self, value: float) -> bool:
        """Whether a value keeps to the absolute limits."""
        too_high = self.maximum is not None and value > self.maximum
        too_low = self.minimum is not None and value < self.minimum
        return not (too_high or too_low)


@dataclass(frozen=True)
class Judgement:
    """One metric's result. Every number is finite; what is unknown or unbounded is None."""

    verdict: Verdict
    change: float | None
    """head / base - 1 (or head - base, in points), whichever direction is better."""
    low: float | None
    high: float | None
    rounds: int
    base: float | None
    """The median round. `change` comes from the pairs, so it is sharper than these two's ratio."""
    head: float | None
    decided: bool
    """This metric needs no more rounds: always true of one that is not watched."""
    broke_limit: bool
    note: str
