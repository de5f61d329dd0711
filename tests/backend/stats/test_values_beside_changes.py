"""Wherever values stand beside a change, they agree with it."""

import random

import pytest

from tailwatch.core.stats.compare import judge
from tailwatch.core.stats.rare_faults import RareFaults
from tailwatch.core.stats.unpaired import judge_unpaired
from tailwatch.core.verdict import Rule


def with_rare_faults(base, head, rule):
    head = [each * (50 + 9 * number) if number % 2 else each for number, each in enumerate(head)]
    return RareFaults.among(base, head, range(len(base)), rule).applied_to(judge(base, base, rule))


@pytest.mark.parametrize("judged", [judge, judge_unpaired, with_rare_faults])
@pytest.mark.parametrize("in_points", [False, True])
def test_head_is_base_after_the_change(judged, in_points):
    draw = random.Random(1)
    for _ in range(50):
        # A neighbour slows some trials severalfold, so the two medians fall in different moods.
        base, head = ([draw.choice([1, 4]) * draw.uniform(1, 1.2) for _ in range(21)] for _ in "bh")
        found = judged(base, head, Rule(0.05, in_points=in_points))
        expected = found.base + found.change if in_points else found.base * (1 + found.change)
        assert found.head == pytest.approx(expected)
        assert found.base >= 0


def test_head_keeps_the_median_that_limits_and_trends_use():
    found = judge([1, 9, 1, 9, 1, 9, 1], [2, 11, 8, 11, 2, 11, 2], Rule(0.05, maximum=100))
    assert found.head == 8
