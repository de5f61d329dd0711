"""What a sweep found: each side's metrics at each point, and how they grow."""

import math
from typing import Literal

from pydantic import BaseModel, Field

from tailwatch.core.results.rounds import Side

SHAPES = {
    "falling": (-math.inf, -0.25),
    "flat": (-0.25, 0.25),
    "sublinear": (0.25, 0.75),
    "linear": (0.75, 1.35),
    "superlinear": (1.35, 1.7),
    "quadratic": (1.7, 2.5),
    "cubic or worse": (2.5, math.inf),
}
"""The range of exponents that each name stands for. `n log n` counts as linear."""


def shape_of(exponent: float) -> str:
    return next(name for name, (_, below) in SHAPES.items() if exponent < below)


def growth_headline(what: str, along: str, base: float, head: float, change: float) -> str:
    before, after = shape_of(base), shape_of(head)
    went = f"is still {after}" if before == after else f"went from {before} to {after}"
    way = "rising" if change > 0 else "falling"
    return f"{what} {went} in {along}, its exponent {way} by {abs(change):.2f}"


class Estimate(BaseModel):
    """The median round and its 95% interval."""

    value: float
    low: float | None
    high: float | None


class SweptParameter(BaseModel):
    name: str
    values: list[str]
    sizes: list[float] | None = Field(description="The values as numbers, if all of them are.")


class SweepPoint(BaseModel):
    scenario: str
    values: dict[str, str]
    metrics: dict[Side, dict[str, Estimate]]


class SweepCurve(BaseModel):
    """The points that differ only in the parameter `along`."""

    scenario: str
    along: str
    values: dict[str, str] = Field(description="Of the other parameters.")
    exponents: dict[Side, dict[str, Estimate]]


class SweepResult(BaseModel):
    name: str
    parameters: list[SweptParameter]
    points: list[SweepPoint]
    curves: list[SweepCurve]

    @property
    def scenarios(self) -> set[str]:
        return {each.scenario for each in self.points} | {each.scenario for each in self.curves}


class Contrast(BaseModel):
    """What base and head stand for, where they are of one commit."""

    of: Literal["variants", "fleets"] = Field(description="Fleets are compared unpaired.")
    base: str
    head: str
