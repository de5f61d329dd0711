"""Whole comparisons, judged after every round and stopped as soon as they are decided."""

import numpy as np
import pytest

from tailwatch.core.stats.compare import judge
from tailwatch.core.verdict import Rule

BUDGET = 30


def steady(rng, shape):
    return rng.normal(0, 0.005, shape)


def wild(rng, shape):
    return steady(rng, shape) + (rng.random(shape) < 0.05) * rng.exponential(0.3, shape)


def cauchy(rng, shape):
    return 0.01 * rng.standard_cauchy(shape).clip(-500, 500)


def two_levels(rng, shape):
    return steady(rng, shape) + 0.15 * rng.integers(2, size=shape)


def first_side_slower(rng, shape):
    first = rng.integers(2, size=shape[1])
    return steady(rng, shape) + 0.1 * np.stack([first, 1 - first])


def pages(rng, shape):
    return np.log1p(rng.integers(3, size=shape) / 50)


def comparisons(noise, change, rule, count, stops=range(7, BUDGET + 1)):
    rng = np.random.default_rng(0)
    for _ in range(count):
        base, head = np.exp(noise(rng, (2, BUDGET))) * [[1], [1 + change]]
        for rounds in stops:
            judgement = judge(base[:rounds], head[:rounds], rule)
            if judgement.decided:
                break
        yield judgement


@pytest.mark.parametrize("noise", [steady, wild, cauchy, two_levels, first_side_slower, pages])
def test_intervals_cover_the_truth_where_they_stop(noise):
    # A change right at the threshold is the worst case: every decision is a miss.
    # An interval holds every earlier look, so fewer stops save time and hide no miss.
    found = list(comparisons(noise, 0.03, Rule(0.03), 1000, stops=(7, 12, BUDGET)))
    assert np.mean([each.low <= 0.03 <= each.high for each in found]) >= 0.95


@pytest.mark.parametrize("noise", [wild, cauchy, two_levels])
def test_identical_builds_are_seldom_called_regressed(noise):
    found = comparisons(noise, 0, Rule(0.03), 200)
    assert np.mean([each.verdict == "regressed" for each in found]) <= 0.01


def test_a_head_just_inside_its_limit_is_seldom_said_to_break_it():
    found = comparisons(wild, 0, Rule(None, maximum=1.001), 200)
    assert np.mean([each.broke_limit for each in found]) <= 0.025


@pytest.mark.parametrize(("change", "verdict"), [(0, "unchanged"), (0.1, "regressed")])
def test_clear_cases_usually_end_at_the_first_look_despite_wild_rounds(change, verdict):
    found = list(comparisons(wild, change, Rule(0.03), 200))
    assert np.mean([each.verdict == verdict for each in found]) >= 0.97
    assert np.median([each.rounds for each in found]) <= (7 if change else 11)


def test_a_small_rise_is_found_in_19_of_20_despite_wild_rounds():
    found = comparisons(wild, 0.02, Rule(0.01), 200)
    assert np.mean([each.verdict == "regressed" for each in found]) >= 0.95
