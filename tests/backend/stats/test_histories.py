"""Regressions in a history that grows one result at a time."""

import numpy as np
import pytest

from support.imports import noisy
from tailwatch.stats.histories import History, Known
from tailwatch.stats.verdict import Rule

RULE = Rule(0.05)


def found_while_growing(values, rule=RULE):
    known = []
    for count in range(1, len(values) + 1):
        history = History(np.array(values[:count], float), rule)
        known += [Known(s.index, s.before, s.after) for s in history.regressions(known)]
        known = [Known(k.index, k.before, k.after, k.fixed or history.recovery(k)) for k in known]
    return [(each.index, each.fixed) for each in known]


@pytest.mark.parametrize(
    ("levels", "expected"),
    [
        ([(100, 60)], []),
        ([(100, 20), (300, 1), (100, 10)], []),
        ([(100, 20), (108, 25)], [(20, None)]),
        ([(100, 15), (130, 15), (170, 15)], [(15, None), (30, None)]),
        ([(100, 15), (130, 10), (100, 10), (130, 10)], [(15, 25), (35, None)]),
        ([(0, 10), (4, 10), (0, 5)], [(10, 20)]),
    ],
)
def test_each_is_found_once(levels, expected):
    assert found_while_growing(noisy(*levels)) == expected


def test_the_direction_is_the_metrics():
    values = noisy((100, 12), (200, 12), (100, 12))
    assert found_while_growing(values, Rule(0.05, higher_is_better=True)) == [(24, None)]


def test_an_error_rate_is_judged_in_points():
    values = noisy((0, 10), (0.005, 10), (0.2, 5))
    assert found_while_growing(values, Rule(0.01, in_points=True)) == [(20, None)]


def test_a_leap_at_the_end_is_placed_at_its_first_result():
    [shift] = History(np.array(noisy((100, 6), (200, 3))), RULE).regressions([])
    assert shift.index == 6
