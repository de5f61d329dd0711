from itertools import product

import numpy as np
import pytest

from tailwatch.core.stats.intervals import (
    excluded,
    first_look,
    looks,
    median_interval,
    shift_interval,
)


def score_below(values, cap):
    """The test statistic from its definition: the capped ranks of the values below zero."""
    by_size = np.take_along_axis(values, np.argsort(np.abs(values), axis=-1), axis=-1)
    return (by_size <= 0) @ np.minimum(np.arange(1, values.shape[-1] + 1), cap)


@pytest.mark.parametrize(("cap", "level"), list(product([1, 6, 12], [0.0001, 0.003, 0.025])))
def test_critical_values_match_a_count_of_all_sign_patterns(cap, level):
    scores = score_below(np.array(list(product([-1, 1], repeat=12))) * np.arange(1, 13), cap)
    outside = excluded(12, cap, level)
    assert np.mean(scores < outside) <= level < np.mean(scores <= outside)


@pytest.mark.parametrize(("interval", "cap_share"), [(shift_interval, 0.5), (median_interval, 0)])
def test_the_interval_holds_just_the_centres_that_no_look_rejects(interval, cap_share):
    values = np.random.default_rng(0).standard_t(2, 45)

    def rejected(differences):
        for count, level in looks(45, 0.05):
            cap = max(1, int(count * cap_share))
            if score_below(differences[:count], cap) < excluded(count, cap, level):
                return True
        return False

    found = interval(values, 0.05)
    assert rejected(values - found.low + 1e-9)
    assert not rejected(values - found.low - 1e-9)
    assert rejected(found.high + 1e-9 - values)
    assert not rejected(found.high - 1e-9 - values)


@pytest.mark.parametrize("cap_share", [0.5, 0])
def test_all_looks_to_500_rounds_together_keep_to_their_error_rate(cap_share):
    # Errors this rare need importance sampling: draw shifted noise, and weight each false
    # rejection by how much likelier the shift made it.
    rng = np.random.default_rng(0)
    shifts = np.array([0.1, 0.2, 0.35, 0.55, 0.8, 1.2, 1.8, 2.5])
    paths = rng.normal(size=(12_000, 500)) + rng.choice(shifts, (12_000, 1))
    totals, scores = paths.cumsum(axis=1), {}
    for family_size in (1, 2, 3, 4, 8, 16, 32, 64, 1000):
        alpha = 0.05 / family_size
        weights = np.zeros(len(paths))
        for count, level in looks(500, alpha):
            cap = max(1, int(count * cap_share))
            if count not in scores:
                scores[count] = score_below(paths[:, :count], cap)
            first = (scores[count] < excluded(count, cap, level)) & (weights == 0)
            likelier = np.exp(totals[first, count - 1, None] * shifts - count * shifts**2 / 2)
            weights[first] = 1 / likelier.mean(axis=1)
        assert 0.3 < weights.mean() / (alpha / 2) < 1, family_size


@pytest.mark.parametrize(("family_size", "rounds"), [(1, 7), (2, 8), (4, 9), (8, 10), (16, 11)])
def test_the_first_bound_comes_at_the_documented_round(family_size, rounds):
    alpha = 0.05 / family_size
    values = np.arange(float(rounds))
    assert first_look(alpha) == rounds
    assert shift_interval(values[:-1], alpha).low == -np.inf
    assert shift_interval(values, alpha).low == 0
