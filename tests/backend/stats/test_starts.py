"""Several rounds from each start, where two starts of one build differ."""

import numpy as np
import pytest

from tailwatch.core.stats.compare import judge
from tailwatch.core.verdict import Rule

STARTS, ROUNDS_IN_A_START = 12, 4
NUMBERS = np.repeat(np.arange(STARTS), ROUNDS_IN_A_START).tolist()


def normal(rng, shape):
    return rng.normal(0, 0.03, shape)


def two_speeds(rng, shape):
    return 0.15 * rng.integers(2, size=shape)


def sometimes_wild(rng, shape):
    return (rng.random(shape) < 0.1) * rng.exponential(0.5, shape)


def comparisons(start_noise, change, rule, count, starts=NUMBERS):
    rng = np.random.default_rng(0)
    for _ in range(count):
        levels = np.repeat(start_noise(rng, (2, STARTS)), ROUNDS_IN_A_START, axis=1)
        base, head = np.exp(levels + rng.normal(0, 0.005, levels.shape)) * [[1], [1 + change]]
        for done in (4, 5, 7, STARTS):
            rounds = done * ROUNDS_IN_A_START
            judgement = judge(base[:rounds], head[:rounds], rule, starts=starts and starts[:rounds])
            if judgement.decided:
                break
        yield judgement


def coverage(found, truth):
    return np.mean([each.low <= truth <= each.high for each in found])


@pytest.mark.parametrize("noise", [normal, two_speeds, sometimes_wild])
def test_intervals_cover_the_differences_between_starts(noise):
    assert coverage(comparisons(noise, 0.05, Rule(0.05), 500), 0.05) >= 0.96


def test_taking_the_rounds_for_independent_would_not():
    assert coverage(comparisons(normal, 0.05, Rule(0.05), 200, starts=None), 0.05) < 0.7


def test_a_clear_change_needs_only_four_starts_and_three_never_do():
    (found,) = comparisons(lambda rng, shape: rng.normal(0, 0.002, shape), 0.2, Rule(0.05), 1)
    assert (found.verdict, found.rounds) == ("regressed", 4 * ROUNDS_IN_A_START)
    early = judge([1] * 12, [2] * 12, Rule(0.05), starts=NUMBERS[:12])
    assert (early.verdict, early.low) == ("inconclusive", None)
    assert "4 starts" in early.note
