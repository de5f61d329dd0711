"""Regressions in a history that grows one result at a time."""

from dataclasses import replace

import numpy as np
import pytest

from support.imports import noisy
from tailwatch.core.stats.history.recovery import KnownRegression
from tailwatch.core.stats.history.regressions import History
from tailwatch.core.verdict import Rule

RULE = Rule(0.05)


def found_while_growing(values, rule=RULE):
    known = []
    for count in range(1, len(values) + 1):
        history = History(np.array(values[:count], float), rule)
        known += [KnownRegression(s.index, s.before, s.after) for s in history.regressions(known)]
        for number, each in enumerate(known):
            others = known[:number] + known[number + 1 :]
            known[number] = replace(each, fixed=each.fixed or history.recovery(each, others))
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


@pytest.mark.parametrize("stray", [244.2, 230, 246.2, 255])
def test_a_stray_result_before_a_step_is_not_blamed(stray):
    values = [246.2, 246.4, 246.2, 246.0, 245.6, stray, 368.0, 369.3]
    for unrounded in values + np.random.default_rng(0).uniform(-0.05, 0.05, (20, 8)):
        assert found_while_growing(unrounded) == [(6, None)]
    rates = [1e9 / each for each in values]
    assert found_while_growing(rates, Rule(0.05, higher_is_better=True)) == [(6, None)]


def test_no_large_step_is_misplaced_while_results_arrive():
    random = np.random.default_rng(3)
    for before in random.integers(5, 12, 150):
        values = noisy((100, before), (150, 4), seed=int(random.integers(10**6)))
        assert found_while_growing(values) == [(before, None)]


@pytest.mark.parametrize("rate", [False, True])
@pytest.mark.parametrize(
    ("levels", "expected"),
    [
        ([100, 305, 825, 620, 100], [(10, 30), (20, 40)]),
        ([100, 620, 825, 305, 100], [(10, 30), (20, 40)]),
        ([100, 305, 825, 305, 100], [(10, 40), (20, 30)]),
        ([100, 150, 450, 300, 100], [(10, 30), (20, 40)]),
        ([100, 305, 825, 720], [(10, None), (20, None)]),
    ],
    ids=["add", "add, larger first", "newest first", "multiply", "neither"],
)
def test_of_two_regressions_the_one_that_was_undone_ends(levels, expected, rate):
    values = noisy(*((1e6 / each if rate else each, 10) for each in levels))
    assert found_while_growing(values, Rule(0.05, higher_is_better=rate)) == expected


def test_a_second_regression_soon_after_the_first_is_its_own():
    assert found_while_growing(noisy((100, 12), (130, 2), (260, 12))) == [(12, None), (14, None)]
