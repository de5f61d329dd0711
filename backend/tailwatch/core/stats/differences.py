"""Tests whether two sides differ beyond doubt. These tests can fail a build, so they are strict."""

import math
from collections.abc import Sequence
from statistics import fmean, stdev

import scipy

FALSE_ALARM_CHANCE = 1e-5
"""The chance for one test. A comparison makes a few for each named request after every round."""


def is_share_higher(count: int, total: int, other_count: int, other_total: int) -> bool:
    """Whether `count` of `total` is surely a larger share than the other side's."""
    both, everything = count + other_count, total + other_total
    if not (total and other_total) or count * other_total <= other_count * total:
        return False
    # If the sides are alike, each event falls to a side in proportion to its requests. Test the
    # events or the non-events, whichever are rarer, because that is more sensitive.
    if 2 * both <= everything:
        chance = scipy.special.bdtr(other_count, both, other_total / everything)
    else:
        chance = scipy.special.bdtr(total - count, everything - both, total / everything)
    return bool(chance < FALSE_ALARM_CHANCE)


def is_mean_positive(differences: Sequence[float]) -> bool:
    """Whether the mean is surely positive, by Student's t-test. Equal differences count as sure."""
    if len(differences) < 2 or fmean(differences) <= 0:
        return False
    error = stdev(differences) / math.sqrt(len(differences))
    t_statistic = fmean(differences) / error if error else math.inf
    return bool(scipy.special.stdtr(len(differences) - 1, -t_statistic) < FALSE_ALARM_CHANCE)
