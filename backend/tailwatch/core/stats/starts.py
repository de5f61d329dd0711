"""Rounds that share a start of the target are not independent, so each start is one sample."""

import math
from collections.abc import Sequence

import numpy as np
import scipy

from tailwatch.core.stats.intervals import Floats, Interval, first_look, shift_interval

FEWEST_STARTS = 4
"""With fewer, a runtime that settles at one of two speeds would too often pass for a change."""


def median_of_each(values: Floats, starts: Sequence[int]) -> Floats:
    """`starts` numbers the start of each value, in ascending order."""
    edges = np.flatnonzero(np.diff(starts)) + 1
    return np.array([np.median(own) for own in np.split(values, edges)])


def costly_interval(differences: Floats, alpha: float) -> Interval:
    """Like `shift_interval`, for samples that are too slow to wait for its first look.

    Half of `alpha` goes to the rank test. The other half is shared by Student's t intervals at the
    numbers of starts that are too few for that test.
    """
    ranked = shift_interval(differences, alpha / 2)
    low, high = ranked.low, ranked.high
    early_looks = range(FEWEST_STARTS, first_look(alpha / 2))
    tail = alpha / 4 / len(early_looks)
    for count in early_looks:
        if count <= len(differences):
            seen = differences[:count]
            critical = -float(scipy.special.stdtrit(count - 1, tail))
            reach = critical * float(seen.std(ddof=1)) / math.sqrt(count)
            low, high = max(low, seen.mean() - reach), min(high, seen.mean() + reach)
    return Interval(ranked.centre, float(min(low, ranked.centre)), float(max(high, ranked.centre)))
