import json
from dataclasses import asdict

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.series import NOISES, Score, history, plain, two_levels
from tailwatch.core.stats.history.change_points import BLOCK, detect


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def indexes(values, **options):
    return [change.index for change in detect(values, **options).changes]


@pytest.mark.parametrize("noise", NOISES)
def test_steps_are_found_and_noise_is_not(rng, noise):
    score = Score()
    for _ in range(40):
        index = int(rng.integers(25, 125))
        score.add(150, [index], indexes(history(rng, noise, 150, {index: rng.choice([-5, 5])})))
    for _ in range(80):
        score.add(150, [], indexes(history(rng, noise, 150)))
    assert score.f1 >= 0.85
    assert score.false_alarms_per_1000 <= 0.5


def test_a_step_has_its_index_and_levels(rng):
    (change,) = detect(history(rng, plain, 100, {37: 10})).changes
    assert change.index == 37
    assert (change.before, change.after) == pytest.approx((100, 110.5), rel=0.01)


@pytest.mark.parametrize(
    "steps",
    [
        {70: 15, 76: -15},
        {30: 10, 60: 10, 90: 10, 120: 10},
        {20: 10, 45: -10, 70: 10, 95: -10, 120: 10},
        {50: 200, 100: 8},
        {145: 15},
    ],
    ids=["revert", "staircase", "back and forth", "small after huge", "newest points"],
)
def test_every_step_is_found(rng, steps):
    assert indexes(history(rng, plain, 150, steps)) == list(steps)


def test_steps_are_found_across_the_windows_of_a_long_series(rng):
    steps = {index: 12 * (-1) ** index for index in range(191, 10_000, 223)}
    assert indexes(history(rng, plain, 10_000, steps)) == list(steps)


def test_a_brief_spike_is_not_a_change(rng):
    assert indexes(history(rng, plain, 150, {40: 80, 41: -80, 90: 50, 92: -50, 149: 70})) == []


def test_absurd_values_do_not_hide_a_step(rng):
    values = history(rng, plain, 150, {70: 8})
    values[[20, 100]] = 0, 1e12
    assert indexes(values) == [70]


def test_a_step_far_smaller_than_the_gap_between_two_machines_is_found(rng):
    (index,) = indexes(history(rng, two_levels, 150, {80: 3}))
    assert abs(index - 80) <= 2


def test_a_huge_step_is_found_in_noise_that_wanders(rng):
    walk = rng.normal(size=200).cumsum() + 60 * (np.arange(200) >= 120)
    assert 120 in indexes(1000 + walk)


@pytest.mark.parametrize(("first", "last"), [(0, 200), (60, 140)])
def test_a_slow_drift_is_one_drift_and_no_staircase(rng, first, last):
    found = detect(history(rng, plain, 200, dict.fromkeys(range(first, last), 10 / (last - first))))
    (drift,) = found.drifts
    assert found.changes == ()
    assert (drift.first, drift.last) == pytest.approx((first, last), abs=40)
    assert drift.after / drift.before == pytest.approx(1.1, abs=0.02)


def test_a_step_on_top_of_a_drift_is_found(rng):
    assert indexes(history(rng, plain, 200, dict.fromkeys(range(200), 0.2) | {90: 8})) == [90]


@pytest.mark.parametrize(("before", "after"), [(4096, 8192), (0, 3), (-5, 5), (1e-300, 1e300)])
def test_steps_between_constants(before, after):
    assert indexes([before] * 10 + [after] * 10) == [10]


def test_a_sure_but_tiny_change_is_left_out_unless_asked_for():
    values = [1000] * 30 + [1001] * 30
    assert (indexes(values), indexes(values, min_change=0)) == ([], [30])


LEVELS = st.floats() | st.none() | st.sampled_from([0.0, 1.0, 2.0])


@pytest.mark.filterwarnings("error", "ignore::ResourceWarning")
@settings(deadline=None, derandomize=True, database=None, max_examples=200)
@given(st.lists(st.tuples(LEVELS, st.integers(1, 15)), max_size=12))
def test_any_values_give_ordered_indexes_and_plain_json(runs):
    values = [value for value, length in runs for _ in range(length)]
    found = detect(values)
    json.dumps(asdict(found), allow_nan=False)
    places = [change.index for change in found.changes]
    assert places == sorted(set(places))
    assert all(np.isfinite(values[place]) for place in places)


@pytest.mark.parametrize("offset", [-2, 0, 1])
def test_a_step_where_two_blocks_meet_is_found_once(rng, offset):
    steps = {500: 8, BLOCK + offset: -8, BLOCK + 40: 8}
    assert indexes(history(rng, plain, BLOCK + 700, steps)) == list(steps)


@pytest.mark.parametrize("stray", [244.2, 230])
def test_a_step_near_either_end_is_placed_at_its_first_point(stray):
    values = [246.2, 246.4, 246.2, 246.0, 245.6, stray, 368.0, 369.3]
    assert [change.index for change in detect(values).changes] in ([6], [])
    assert [change.index for change in detect(values[::-1]).changes] in ([2], [])
