"""What a search for costly inputs found."""

from typing import Literal

from pydantic import BaseModel, computed_field

WrittenShape = dict[str, int | bool]
Outcome = Literal["costly", "linear", "step", "flat", "refused", "undecided"]


class CostPoint(BaseModel):
    shape: WrittenShape
    added_bytes: int
    cpu_ns: float
    """The median CPU time of one request."""
    measurements: int


class Exponent(BaseModel):
    value: float
    low: float | None
    high: float | None
    """`low` and `high` are None if a few rounds were enough to clear the direction."""
    rounds: int
    from_bytes: int
    to_bytes: int


class Smallest(CostPoint):
    linear_cpu_ns: float
    """Its CPU time if each added byte cost what it does at a quarter of the size."""


class DirectionResult(BaseModel):
    grows: list[str]
    start: WrittenShape
    mixed: bool
    """Whether it is a random mix of keys, chosen by the seed."""
    outcome: Outcome = "undecided"
    exponent: Exponent | None = None
    curve: list[CostPoint] = []
    limit: str = ""
    """Why no larger request was measured."""
    smallest: Smallest | None = None
    scenario_name: str | None = None
    scenario: dict[str, object] | None = None
    """A scenario that guards against this input, as it would be written in a spec."""

    @property
    def name(self) -> str:
        return " and ".join(self.grows)


class CostlyResult(BaseModel):
    version: Literal[1] = 1
    head: str | None = None
    scenario: str | None = None
    """The scenario whose request was varied."""
    seed: int
    seconds: float = 0
    directions: list[DirectionResult] = []
    saved_to: str | None = None
    warnings: list[str] = []
    error: str | None = None

    @property
    def found(self) -> list[DirectionResult]:
        return [each for each in self.directions if each.outcome == "costly"]

    @computed_field  # type: ignore[prop-decorator]
    @property
    def verdict(self) -> Literal["costly", "failed", "inconclusive", "cleared"]:
        if self.found:
            return "costly"
        if self.error:
            return "failed"
        outcomes = {each.outcome for each in self.directions}
        return "inconclusive" if "undecided" in outcomes or outcomes <= {"refused"} else "cleared"
