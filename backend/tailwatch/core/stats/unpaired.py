"""Judge two sets of trials that were not measured side by side, each of a fixed size."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np

from tailwatch.core.stats.compare import ALPHA, against_threshold
from tailwatch.core.stats.intervals import Interval
from tailwatch.core.verdict import Judgement, Rule, Verdict, values_beside


def judge_unpaired(
    base: Sequence[float], head: Sequence[float], rule: Rule, *, family_size: int = 1
) -> Judgement:
    """Judge by the median of all pairwise differences, with the rank-sum test's interval.

    Only the threshold is judged. Both sides must have at least one trial.
    """
    before, after = np.array(base, dtype=np.float64), np.array(head, dtype=np.float64)
    rounds, medians = min(len(base), len(head)), (statistics.median(base), statistics.median(head))
    unknown = Judgement(Verdict.INCONCLUSIVE, None, None, None, rounds, *medians, True, False, "")
    if rule.in_points:
        changes = np.subtract.outer(after, before).ravel()
    elif before.min() > 0:
        changes = np.divide.outer(after, before).ravel() - 1
    else:
        return replace(unknown, note="Base is zero, so a change has no relative size.")
    changes.sort()
    centre = float(np.median(changes))
    base_value, head_value = values_beside(centre, *medians, in_points=rule.in_points)
    unknown = replace(unknown, base=base_value, head=head_value)
    outside = _excluded(len(base), len(head), ALPHA / 2 / family_size)
    if not outside:
        return replace(unknown, change=centre, note="There are too few trials for an interval.")
    change = Interval(centre, float(changes[outside - 1]), float(changes[-outside]))
    found = replace(unknown, change=centre, low=change.low, high=change.high)
    if rule.threshold is None:
        return found
    verdict, note = against_threshold(change, rule.threshold, rule.higher_is_better)
    return replace(found, verdict=verdict, note=note)


@lru_cache(maxsize=256)
def _excluded(first: int, second: int, level: float) -> int:
    """How many of the lowest rank sums together have a chance of at most `level`."""
    # The ways to reach each sum are the coefficients of a Gaussian binomial.
    ways = [1] + [0] * (first * second)
    for step in range(1, first + 1):
        for total in range(len(ways) - 1, second + step - 1, -1):
            ways[total] -= ways[total - second - step]
        for total in range(step, len(ways)):
            ways[total] += ways[total - step]
    chances = np.cumsum([each / math.comb(first + second, first) for each in ways])
    return int(np.searchsorted(chances, level, side="right"))
