import pytest

from support.rounds import ScriptedBench, compared, plan_of
from tailwatch.core.results.rounds import Problem
from tailwatch_workers.measuring.comparison import describe_progress, measure_rounds, summarize
from tailwatch_workers.measuring.rounds.pairing import PairingChoice, choose_pairing

LATE = Problem(code="late", message="The generator was late.", invalidates=True)


@pytest.mark.parametrize(
    ("p50", "verdict"), [(55e3, "regressed"), (45e3, "improved"), (50e3, "unchanged")]
)
def test_a_clear_case_stops_as_soon_as_it_can(p50, verdict):
    result = compared(plan_of(), head={"p50": p50})
    assert (result.verdict, result.metrics[0].rounds) == (verdict, 7)
    assert result.metrics[0].low < p50 / 50e3 - 1 < result.metrics[0].high


def test_a_change_on_the_threshold_uses_its_budget_and_says_that_it_is_real():
    result = compared(plan_of(budget="20s"), head={"p50": 51.5e3})
    assert (result.verdict, result.metrics[0].rounds) == ("inconclusive", 20)
    assert "Head is worse" in result.metrics[0].note


def test_stored_rounds_count_toward_the_next_step():
    first = list(measure_rounds(ScriptedBench(), plan_of(), []))[:4]
    assert len(list(measure_rounds(ScriptedBench(), plan_of(), first))) == 3


@pytest.mark.parametrize("error_rate", [0.05, 1])
def test_faster_because_it_fails_is_a_failure(error_rate):
    result = compared(plan_of(), head={"p50": 10e3, "error_rate": error_rate})
    assert result.verdict == "failed"
    assert "of head's requests fail" in result.sentence()


def test_a_watched_error_rate_regresses_in_points_and_the_latency_is_no_improvement():
    plan = plan_of(watch={"p50": "3%", "error_rate": "1%"})
    p50, errors = compared(plan, head={"p50": 10e3, "error_rate": 0.2}).metrics
    assert (p50.verdict, errors.verdict) == ("failed", "regressed")
    assert errors.change == pytest.approx(0.2, abs=0.01)


def test_mending_a_server_that_failed_quickly_is_no_regression():
    result = compared(plan_of(), base={"p50": 10e3, "error_rate": 1})
    assert result.verdict == "inconclusive"
    assert "so head cannot be compared" in result.metrics[0].note


def test_a_load_that_only_gets_errors_is_not_unchanged():
    result = compared(plan_of(), base={"error_rate": 1}, head={"error_rate": 1})
    assert result.verdict == "failed"
    assert "Check the load's path" in result.sentence()


def test_a_metric_that_goes_missing_is_reported():
    plan = plan_of(watch={"p99": "10%"})
    lost = compared(plan, head={"p99": None})
    assert lost.verdict == "failed"
    assert "p99 is missing for head" in lost.sentence()
    never_there = compared(plan, base={"p99": None}, head={"p99": None})
    assert never_there.verdict == "inconclusive"
    assert "needs 1,000 requests" in never_there.metrics[0].note


def test_an_absolute_limit_is_broken_even_with_no_change():
    assert compared(plan_of(watch={"p99": {"max": "80us"}})).metrics[0].broke_limit
    assert compared(plan_of(watch={"p99": {"max": "2ms"}})).verdict == "unchanged"


def test_a_late_generator_can_show_a_regression_but_not_clear_a_commit():
    assert compared(plan_of(), head={"p50": 60e3}, problems=[LATE]).verdict == "regressed"
    result = compared(plan_of(), problems=[LATE])
    assert result.verdict == "inconclusive"
    assert result.warnings == ["steady, in 7 of 7 rounds: The generator was late."]


def test_auto_slices_a_calm_paced_load_even_when_it_does_more_work():
    result = compared(plan_of(), head={"p50": 65e3, "cpu_per_request": 45e3})
    assert result.scenarios[0].pairing == "sliced"


@pytest.mark.parametrize(
    ("figures", "reason"),
    [
        ({"utilisation": 0.85}, "85% busy"),
        ({"resting_cpu": 0.1}, "10% of a core while it has no load"),
        ({"service_ns": 20e6}, "too long for the load to alternate"),
        ({"cpu_per_request": 40e3}, "differ in background CPU work"),
    ],
)
@pytest.mark.parametrize("side", ["base", "head"])
def test_each_guard_starts_again_in_whole_trials(side, figures, reason):
    result = compared(plan_of(), **{side: figures})
    assert (result.scenarios[0].pairing, result.scenarios[0].rounds) == ("sequential", 7)
    assert reason in result.scenarios[0].pairing_reason


@pytest.mark.parametrize("pairing", ["auto", "sliced"])
def test_slices_grow_to_suit_a_slower_target_and_the_first_round_is_left_out(pairing):
    plan = plan_of(pairing=pairing)
    rounds = list(measure_rounds(ScriptedBench(head={"service_ns": 400e3}), plan, []))
    assert [each.slice_ns for each in rounds] == [500_000] + 7 * [4_000_000]
    assert describe_progress(plan, rounds[:1]) == "steady: slices of 4 ms from now on"
    assert summarize(plan, "a", "b", rounds).scenarios[0].rounds == 7


@pytest.mark.parametrize(
    ("load", "service_ns", "slice_ns"),
    [
        ({"rps": "2000"}, 150e3, 500_000),
        ({"rps": "3000"}, 50e3, 666_667),
        ({"rps": "100"}, 3e6, 10_000_000),
        ({"rps": "2000", "arrival": "poisson"}, 50e3, 1_000_000),
        ([{"rps": "1000"}, {"rps": "1000"}], 50e3, 1_000_000),
    ],
)
def test_only_evenly_spaced_requests_take_turns_one_by_one(load, service_ns, slice_ns):
    bench = ScriptedBench(head={"service_ns": service_ns})
    assert {each.slice_ns for each in measure_rounds(bench, plan_of(load=load), [])} == {slice_ns}


FLAT_OUT = {"load": {"rps": "max"}, "watch": {"throughput": "5%"}}


def test_a_flat_out_load_is_sliced_though_it_saturates_the_target():
    busy = {"utilisation": 1, "service_ns": 1e6}
    slower = busy | {"throughput": 1.7e3, "cpu_per_request": 35e3}
    result = compared(plan_of(**FLAT_OUT), base=busy, head=slower)
    assert (result.verdict, result.scenarios[0].pairing) == ("regressed", "sliced")


def test_flat_out_work_that_lands_in_the_other_sides_slice_goes_to_whole_trials():
    result = compared(plan_of(**FLAT_OUT), head={"cpu_per_request": 40e3})
    assert result.scenarios[0].pairing == "sequential"


@pytest.mark.parametrize(
    ("base", "head", "pairing"),
    [(2e3, 1.9e3, "sliced"), (2e3, 1.5e3, "sequential"), (1e3, 1e3, "sequential")],
)
def test_a_side_must_keep_up_its_sliced_throughput_when_alone(base, head, pairing):
    scenario = plan_of(**FLAT_OUT).scenarios["steady"]
    first = choose_pairing(scenario, [])
    alone = ScriptedBench({"throughput": base}, {"throughput": head})
    check = alone.round("steady", scenario, PairingChoice("sequential"))
    rounds = [
        check.model_copy(update={"purpose": "slicing_check"}),
        ScriptedBench().round("steady", scenario, first),
    ]
    later = choose_pairing(scenario, rounds)
    assert (first.needs_check, later.needs_check, later.pairing) == (True, False, pairing)


def test_background_work_that_both_runtimes_do_keeps_them_sliced():
    collecting = {"resting_cpu": 0.08}
    assert compared(plan_of(), collecting, collecting).scenarios[0].pairing == "sliced"


def test_compilers_that_take_turns_keep_them_sliced():
    scenario, rounds = plan_of().scenarios["steady"], []
    compiling = {"resting_cpu": 0.3, "cpu_per_request": 60e3}
    for side in ("base", "head", "head", "base", "head"):
        quiet = {each: {"resting_cpu": 0.004} for each in ("base", "head")}
        bench = ScriptedBench(**quiet | {side: compiling})
        rounds.append(bench.round("steady", scenario, choose_pairing(scenario, rounds)))
    assert {each.pairing for each in rounds} == {choose_pairing(scenario, rounds).pairing}


def test_a_watched_tail_gets_long_slices():
    scenario = plan_of(watch={"p99": "10%"}).scenarios["steady"]
    assert choose_pairing(scenario, []).slice_ns == 50e6


@pytest.mark.parametrize(("resting_cpu", "rests"), [(0, [0, 1, 2, 3, 8]), (0.01, list(range(10)))])
def test_sides_are_watched_at_rest_for_as_long_as_they_stir(resting_cpu, rests):
    scenario, rounds, rested = plan_of().scenarios["steady"], [], []
    bench = ScriptedBench(head={"resting_cpu": resting_cpu})
    for number in range(10):
        choice = choose_pairing(scenario, rounds)
        rested += [number] * choice.rests
        rounds.append(bench.round("steady", scenario, choice))
    assert rested == rests


@pytest.mark.parametrize(("metric", "slow"), [("p50", 49 * 50e3), ("p99", 49 * 90e3)])
def test_a_side_too_slow_to_give_a_percentile_is_judged_by_the_requests_it_has(metric, slow):
    plan, starved = plan_of(watch={metric: "10%"}), {metric: None, "sparse": {metric: slow}}
    (lost,) = compared(plan, head=starved).metrics
    assert (lost.verdict, lost.change) == ("regressed", pytest.approx(48, rel=0.02))
    assert "few requests" in lost.note
    assert compared(plan, base=starved).verdict == "improved"


def test_a_percentile_of_too_few_requests_is_never_called_unchanged():
    sparse = {"p99": None, "sparse": {"p99": 90e3}}
    result = compared(plan_of(watch={"p99": "10%"}), sparse, sparse)
    assert (result.verdict, result.suspect) == ("inconclusive", True)


def test_errors_that_both_sides_have_are_told():
    result = compared(plan_of(), base={"error_rate": 0.1}, head={"error_rate": 0.1})
    assert result.verdict == "unchanged"
    assert "10.0% of head's requests fail, and 10.0% of base's." in result.warnings[0]


def test_failed_grpc_calls_are_told_by_their_status():
    grpc = Problem(code="grpc_errors", message="20 had grpc-status 14.", invalidates=False)
    result = compared(plan_of(), head={"error_rate": 1}, problems=[grpc])
    assert result.sentence().endswith("of base's. 20 had grpc-status 14.")
