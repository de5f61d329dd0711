"""Which of several regressions has gone, for sizes and machines drawn at random."""

import math
from dataclasses import replace

import numpy as np
import pytest

from tailwatch.core.stats.fixes import Estimate, Forecast, Regression

FIX = 4


def closed_by_undoing(undone, costs, multiplies, random):
    """Commits 1 to 3 add the costs. Each comparison runs on a machine of its own speed."""

    def level(place):
        held = [cost for n, cost in enumerate(costs[:place]) if place < FIX or n != undone]
        return math.prod(1 + cost for cost in held) if multiplies else 1 + sum(held)

    def compare(base, head):
        size = math.log(level(head) / level(base)) + random.normal(0, 0.002)
        return Estimate(size, 0.005, level(base) * random.uniform(0.8, 1.25))

    def forecast(n, since, seen):
        return Forecast(found[n], found[:n] + found[n + 1 :], since, FIX, seen.base_cost)

    found = [Regression(n + 1, None, compare(n, n + 1)) for n in range(3)]
    step = compare(FIX - 1, FIX)
    for n in sorted(range(3), key=lambda n: forecast(n, FIX - 1, step).distance(step)):
        seen, is_expected = compare(n, FIX), forecast(n, FIX - 1, step).shows_it_gone(step)
        if forecast(n, n, seen).is_undone(seen, is_back=seen.size < 0.03, is_expected=is_expected):
            found[n] = replace(found[n], fixed=FIX)
    return [n for n, each in enumerate(found) if each.fixed]


@pytest.mark.parametrize("multiplies", [False, True])
def test_the_one_of_three_that_was_undone_is_closed_in_19_cases_of_20(multiplies):
    random, right = np.random.default_rng(4), 0
    for _ in range(200):
        costs = random.permutation([0.3, 0.9, 2.7]) * random.uniform(0.8, 1.2, 3)
        undone = random.integers(3)
        right += closed_by_undoing(undone, costs, multiplies, random) == [undone]
    assert right >= 190
