import json
from dataclasses import asdict

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tailwatch.core.stats.compare import judge, resolution, typical
from tailwatch.core.verdict import Rule, Verdict, overall

BASE = [100.0] * 8
WOBBLE = np.array([-3, 2, -1, 3, 0, 1, -2, 0]) / 10


def test_the_overall_verdict_is_the_first_present():
    order = ["regressed", "failed", "inconclusive", "improved", "unchanged"]
    for index, name in enumerate(order):
        assert overall(Verdict(other) for other in reversed(order[index:])) == name
    assert overall([]) is Verdict.INCONCLUSIVE


@pytest.mark.parametrize(
    ("head", "higher_is_better", "verdict", "note"),
    [
        (110, False, "regressed", ""),
        (90, False, "improved", ""),
        (110, True, "improved", ""),
        (90, True, "regressed", ""),
        (101, False, "unchanged", ""),
        (103, False, "inconclusive", "Head is worse, but perhaps by less than the threshold."),
        (103, True, "inconclusive", "Head is better, but perhaps by less than the threshold."),
    ],
)
def test_the_whole_interval_decides(head, higher_is_better, verdict, note):
    found = judge(BASE, head + WOBBLE, Rule(0.03, higher_is_better))
    assert (found.verdict, found.note, found.rounds) == (verdict, note, 8)
    assert found.decided == (verdict != "inconclusive")
    assert (found.base, found.head) == (100, head)
    assert found.low < found.change < found.high
    assert found.change == pytest.approx(head / 100 - 1, abs=1e-4)


def test_too_few_rounds_give_an_estimate_and_say_how_many_are_needed():
    found = judge(BASE, [200] * 8, Rule(0.03), family_size=4)
    assert (found.verdict, found.change, found.low, found.high) == ("inconclusive", 1, None, None)
    assert found.note == "A verdict needs at least 9 rounds."


def test_a_metric_that_is_not_watched_is_only_estimated():
    found = judge(BASE, 150 + WOBBLE, Rule(None))
    assert (found.verdict, found.decided, found.note) == ("inconclusive", True, "")
    assert found.low > 0.49


@pytest.mark.parametrize(
    ("base", "head", "verdict", "change"),
    [
        (4096, 4096, "unchanged", 0),
        (100, 103, "unchanged", 0.03),
        (0, 0, "unchanged", 0),
        (0, 5, "regressed", None),
        (5, 0, "improved", -1),
    ],
)
def test_constants_and_zeros(base, head, verdict, change):
    found = judge([base] * 7, [head] * 7, Rule(0.03))
    assert (found.verdict, found.change, found.low, found.high) == (verdict, *[change] * 3)


@pytest.mark.parametrize(("head", "verdict"), [(0.005, "unchanged"), (0.02, "regressed")])
def test_error_rates_are_judged_in_points(head, verdict):
    found = judge([0] * 7, [head] * 7, Rule(0.01, in_points=True))
    assert (found.verdict, found.change) == (verdict, head)


@pytest.mark.parametrize(
    ("rule", "verdict", "note"),
    [
        (Rule(None, maximum=102), "unchanged", ""),
        (Rule(0.03, maximum=100.5), "regressed", "Head is above the maximum."),
        (Rule(0.03, maximum=90), "regressed", "Head is above the maximum, as is base."),
        (Rule(None, minimum=110), "regressed", "Head is below the minimum, as is base."),
        (Rule(None, minimum=90, maximum=110), "unchanged", ""),
        (
            Rule(0.03, maximum=101),
            "inconclusive",
            "Head is too near its limit to tell whether it breaks it.",
        ),
    ],
)
def test_limits_are_judged_on_head(rule, verdict, note):
    found = judge(BASE, 101 + WOBBLE, rule)
    assert (found.verdict, found.note) == (verdict, note)
    assert found.broke_limit == (verdict == "regressed")


def test_keeping_to_a_limit_does_not_excuse_a_regression():
    found = judge(BASE, 110 + WOBBLE, Rule(0.03, maximum=200))
    assert (found.verdict, found.broke_limit) == ("regressed", False)


def test_a_late_wild_round_undoes_no_decision():
    assert judge(BASE, [110] * 7 + [20], Rule(0.03)).verdict == "regressed"


def test_an_early_decision_is_withdrawn_when_most_rounds_contradict_it():
    assert judge([100] * 30, [110] * 7 + [100] * 23, Rule(0.03)).verdict != "regressed"


def test_unusable_rounds_are_left_out_and_counted():
    found = judge([*BASE, 100, -1], [*BASE, float("nan"), 100], Rule(0.03))
    assert (found.verdict, found.rounds) == ("unchanged", 8)
    assert found.note == "2 of 10 rounds gave no usable value."
    assert judge([1], [float("inf")], Rule(0.03)).verdict == "failed"
    assert judge([], [], Rule(0.03)).verdict == "inconclusive"


def test_unpaired_rounds_are_refused():
    with pytest.raises(ValueError, match="base has 2 and head 1"):
        judge([1, 2], [1], Rule(0.03))


VALUES = st.floats(-1e300, 1e300) | st.sampled_from([0.0, 1.0, float("nan"), float("inf")])


@settings(deadline=None, derandomize=True, database=None)
@given(st.lists(st.tuples(VALUES, VALUES), max_size=20), st.booleans())
def test_any_rounds_give_plain_json_and_an_ordered_interval(rounds, in_points):
    base, head = [pair[0] for pair in rounds], [pair[1] for pair in rounds]
    found = judge(base, head, Rule(0.03, in_points=in_points, maximum=5))
    json.dumps(asdict(found), allow_nan=False)
    known = [end for end in (found.low, found.change, found.high) if end is not None]
    assert known == sorted(known)


def test_resolution_is_the_smallest_threshold_that_comes_out_unchanged():
    smallest = resolution(BASE, 100 + WOBBLE)
    assert judge(BASE, 100 + WOBBLE, Rule(smallest)).verdict == "unchanged"
    assert judge(BASE, 100 + WOBBLE, Rule(smallest * 0.99)).verdict == "inconclusive"
    assert resolution(BASE[:6], BASE[:6]) is None


def test_typical_is_the_median_with_the_textbook_interval():
    assert typical(range(1, 21)) == (10.5, 6, 15)
    assert typical([3, 1, 900, float("nan")]) == (3, None, None)
    with pytest.raises(ValueError, match="at least one"):
        typical([])
