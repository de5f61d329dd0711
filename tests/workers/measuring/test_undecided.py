"""Rare faults, and comparisons that end with no verdict."""

import math
import random

import pytest

from support.rounds import ScriptedBench, compared, plan_of
from tailwatch_cli.common.exit_status import status_for
from tailwatch_workers.measuring.comparison import measure_rounds, summarize
from tailwatch_workers.measuring.rounds.pairing import PairingChoice

SLICED = PairingChoice("sliced", slice_ns=500_000)
FREEZE = {"p99": 200e6}
ERROR_BURST = {"error_rate": 0.2}


class VaryingBench(ScriptedBench):
    """Each side's figures are a function of the round's number."""

    def __init__(self, base=lambda number: {}, head=lambda number: {}, **trial):
        super().__init__()
        self._figures, self._number, self._facts = {"base": base, "head": head}, 0, trial

    def round(self, name, scenario, choice):
        self._number += 1
        self._sides = {side: figures(self._number) for side, figures in self._figures.items()}
        measured = super().round(name, scenario, choice)
        for side, trial in measured.trials.items():
            facts = {key: value(side) for key, value in self._facts.items()}
            measured.trials[side] = trial.model_copy(update=facts)
        return measured


def result_of(plan, **sides):
    return summarize(plan, "a", "b", list(measure_rounds(VaryingBench(**sides), plan, [])))


def every_fourth(fault):
    return lambda number: {} if number % 4 else fault


def by_chance(fault, seed, chance=0.25):
    coin = random.Random(seed)
    return lambda number: fault if coin.random() < chance else {}


@pytest.mark.parametrize(
    ("watch", "fault"),
    [
        ({"p99": "10%"}, FREEZE),
        ({"p99": {"max": "5ms"}}, FREEZE),
        ({"error_rate": "1%"}, ERROR_BURST),
    ],
)
def test_a_fault_in_one_head_round_of_four_is_a_regression(watch, fault):
    (metric,) = result_of(plan_of(watch=watch), head=every_fourth(fault)).metrics
    assert metric.verdict == "regressed"
    assert metric.head == pytest.approx(*fault.values(), rel=0.02)
    assert "in 9 of 36 rounds, and base never" in metric.note


def test_faults_that_come_at_random_are_found_in_most_comparisons():
    plan = plan_of(watch={"p99": "10%"})
    found = [result_of(plan, head=by_chance(FREEZE, seed)).verdict for seed in range(20)]
    assert found.count("regressed") >= 17


def test_faults_that_strike_both_sides_alike_are_noise():
    plan = plan_of(watch={"p99": "10%"})
    for seed in range(20):
        sides = {"base": by_chance(FREEZE, seed, 0.1), "head": by_chance(FREEZE, -seed - 1, 0.1)}
        assert result_of(plan, **sides).verdict == "unchanged"


def test_the_default_budget_is_extended_until_faults_are_proven_or_ruled_out():
    plan = plan_of(watch={"error_rate": "1%"})
    bench = VaryingBench(head=every_fourth(ERROR_BURST))
    rounds = [each for _ in range(12) for each in bench.rounds("steady", None, SLICED)]
    slow = [each.model_copy(update={"seconds": 5}) for each in rounds]
    assert summarize(plan, "a", "b", slow).verdict != "regressed"
    assert summarize(plan, "a", "b", slow + list(measure_rounds(bench, plan, slow))).regressions


def test_faults_that_the_budget_leaves_unproven_are_suspect():
    result = result_of(plan_of(watch={"p99": "10%"}, budget="22s"), head=every_fourth(FREEZE))
    assert (result.verdict, result.suspect) == ("inconclusive", True)


def test_a_rare_freeze_is_no_regression_of_the_median():
    assert result_of(plan_of(), head=every_fourth({"p50": 5e6})).verdict != "regressed"


def noisy(level, spread):
    return lambda number: {"p50": 50e3 * (level + spread * math.sin(number))}


def test_a_suspect_comparison_goes_on_to_four_budgets_and_then_exits_2():
    result = result_of(plan_of(), head=noisy(1.033, 0.03))
    assert (result.verdict, result.suspect, result.metrics[0].rounds) == ("inconclusive", True, 240)
    assert status_for(result.verdict, suspect=result.suspect) == 2
    assert "perhaps a regression" in result.sentence()


def test_a_budget_that_the_user_set_is_not_extended():
    result = result_of(plan_of(budget="20s"), head=noisy(1.033, 0.03))
    assert (result.suspect, result.metrics[0].rounds) == (True, 20)


def test_ending_before_any_interval_is_suspect():
    result = compared(plan_of(budget="4s"))
    assert (result.verdict, result.suspect) == ("inconclusive", True)
    assert "any size could have gone unseen" in result.metrics[0].note


def test_any_other_undecided_result_says_what_it_could_have_missed_why_and_what_to_do():
    result = result_of(plan_of(), head=noisy(1, 0.1), disturbed=lambda side: 0.4)
    (metric,) = result.metrics
    assert (result.verdict, result.suspect, metric.rounds) == ("inconclusive", False, 60)
    assert f"as large as +{100 * metric.high:.1f}% could have gone unseen" in metric.note
    assert "Other programs were using the CPUs during 40% of the requests" in metric.note
    assert "A `budget` of about" in metric.note


def test_mending_a_broken_base_is_not_suspect():
    assert not compared(plan_of(), base={"p50": 10e3, "error_rate": 1}).suspect


def test_a_tail_that_is_only_a_wait_for_a_neighbour_clears_nothing():
    crowded = {side: lambda number: {"p99": 3e6} for side in ("base", "head")}
    result = result_of(plan_of(watch={"p99": "10%"}), **crowded, disturbed=lambda side: 1)
    assert result.verdict == "inconclusive"
    assert "may have caused the slowest responses" in result.metrics[0].note


def test_a_tail_that_head_causes_through_an_outside_process_is_not_filtered_away():
    def unfiltered(side):
        return {"p99": 10e6 if side == "head" else 90e3}

    (metric,) = result_of(plan_of(watch={"p99": "10%"}), unfiltered=unfiltered).metrics
    assert (metric.verdict, metric.head) == ("regressed", 10e6)


@pytest.mark.parametrize(("warmup", "warns"), [("200ms", True), ("10s", False), ("auto", False)])
def test_cpu_that_replies_do_not_wait_for_questions_a_short_set_warm_up(warmup, warns):
    compiling = {"cpu_per_request": 480e3, "service_ns": 200e3}
    result = compared(plan_of(warmup=warmup), compiling, compiling)
    assert any("may still have been warming up" in each for each in result.warnings) == warns
