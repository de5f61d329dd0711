"""Whether two sides differ beyond doubt. These tests fail a build, so they ask for much."""

import math
from collections.abc import Sequence
from statistics import fmean, stdev

from scipy.special import bdtr, stdtr

FALSE_ALARM_CHANCE = 1e-5
"""For one test, of which a comparison makes a few for each named request after each round."""


def is_share_higher(count: int, total: int, other_count: int, other_total: int) -> bool:
    """Whether `count` of `total` is surely a larger share than the other side's."""
    both, everything = count + other_count, total + other_total
    if not (total and other_total) or count * other_total <= other_count * total:
        return False
    # With no difference, each event falls to a side by its share of the requests. Whichever of the
    # events and their absence is the rarer makes the sharper test.
    if 2 * both <= everything:
        return bool(bdtr(other_count, both, other_total / everything) < FALSE_ALARM_CHANCE)
    return bool(bdtr(total - count, everything - both, total / everything) < FALSE_ALARM_CHANCE)


def is_mean_positive(differences: Sequence[float]) -> bool:
    """By Student's test, in which differences that are all alike leave no doubt."""
    if len(differences) < 2 or fmean(differences) <= 0:
        return False
    error = stdev(differences) / math.sqrt(len(differences))
    t_statistic = fmean(differences) / error if error else math.inf
    return bool(stdtr(len(differences) - 1, -t_statistic) < FALSE_ALARM_CHANCE)
