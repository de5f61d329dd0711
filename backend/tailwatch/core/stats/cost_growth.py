"""Whether a request's cost grows faster than its size.

A round measures a starting request and three larger ones, each about twice the last. The start's
cost is taken off the others', since a fixed cost would hide any growth. The exponent is the slope
of what is left against the added bytes, on logarithmic scales.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

import numpy as np
from numpy.typing import NDArray

from tailwatch.core.stats.intervals import Floats, Interval, median_interval

ALPHA = 0.05
# Sorting, or outgrowing a cache, stays below the first. Between the two, either answer is fine.
COSTLY_ABOVE = 1.25
LINEAR_BELOW = 1.5
# Only the test of each half tells a single jump from real growth, so that test is strict.
HALF_ALPHA = 0.01
STEEP_HALF_ABOVE = 1.15
# Below this multiple of the start's cost, growth does little harm and its exponent is mostly noise.
LEAST_RATIO = 3
# To clear a direction, harmless rounds must outnumber the others by this many. If nine rounds in
# ten show a fault, that wrongly happens in one search of 729.
CLEARING_LEAD = 3
# The exponent over one doubling is twice as noisy as that over two, so it needs a larger lead.
HALF_CLEARING_LEAD = 5
# A smaller difference from the start's cost is noise. Rounding it up can only lower an exponent.
NOISE_SHARE = 0.1


class Growth(StrEnum):
    COSTLY = "costly"
    LINEAR = "linear"
    STEP = "step"
    FLAT = "flat"
    UNDECIDED = "undecided"


@dataclass(frozen=True)
class Judgement:
    growth: Growth
    exponent: Interval


def added_cost(start: float, cost: float) -> float:
    return max(cost - start, NOISE_SHARE * start)


def exponent_between(start: float, small: tuple[int, float], large: tuple[int, float]) -> float:
    """The exponent between two points, each given as its added bytes and its cost."""
    rise = added_cost(start, large[1]) / added_cost(start, small[1])
    return math.log(rise) / math.log(large[0] / small[0])


def _lead(votes: NDArray[np.bool_]) -> int:
    return 2 * int(np.count_nonzero(votes)) - len(votes)


def _rise(sizes: Sequence[int], costs: Sequence[float]) -> float:
    """The cost per added byte in the second half, divided by that in the first. 2 if quadratic."""
    first, second = np.diff(costs) / np.diff(sizes)
    return float(second / max(first, NOISE_SHARE * costs[0] / sizes[1]))


def judge(sizes: Sequence[int], rounds: Sequence[Sequence[float]]) -> Judgement:
    """`sizes` are three requests' added bytes. A round is the start's cost, then those three."""

    def slopes(low: int, high: int) -> Floats:
        found = [
            exponent_between(start, (sizes[low], costs[low]), (sizes[high], costs[high]))
            for start, *costs in rounds
        ]
        return np.array(found)

    # A single jump, as when a body spills to a file, is steep in only one of the halves.
    whole, halves = slopes(0, 2), (slopes(0, 1), slopes(1, 2))
    ratios = np.array([each[-1] / each[0] for each in rounds])
    exponent, is_large = median_interval(whole, ALPHA), np.median(ratios) >= LEAST_RATIO
    is_steep = all(median_interval(half, HALF_ALPHA).low > STEEP_HALF_ABOVE for half in halves)
    # A linear cost that begins late is steep in both halves, but its cost per byte does not rise.
    rise = median_interval(np.array([_rise(sizes, each[1:]) for each in rounds]), ALPHA)
    if is_large and is_steep and exponent.low > COSTLY_ABOVE and rise.centre > COSTLY_ABOVE:
        return Judgement(Growth.COSTLY, exponent)
    shows = (ratios >= LEAST_RATIO) & (whole >= (COSTLY_ABOVE + LINEAR_BELOW) / 2)
    has_gentle_half = any(_lead(half < COSTLY_ABOVE) >= HALF_CLEARING_LEAD for half in halves)
    if _lead(~shows) < CLEARING_LEAD and not has_gentle_half and rise.high >= LINEAR_BELOW:
        return Judgement(Growth.UNDECIDED, exponent)
    if not is_large:
        return Judgement(Growth.FLAT, exponent)
    return Judgement(Growth.LINEAR if exponent.centre < LINEAR_BELOW else Growth.STEP, exponent)
