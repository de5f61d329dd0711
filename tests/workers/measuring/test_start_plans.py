import pytest

from support.rounds import ScriptedBench
from tailwatch.core.quantities import MILLISECOND, SECOND
from tailwatch.core.spec.scenario import Scenario
from tailwatch_workers.measuring.rounds.pairing import PairingChoice
from tailwatch_workers.measuring.rounds.time_budget import StartPlan

SLICED = PairingChoice("sliced", slice_ns=MILLISECOND)


def scenario_with(**keys):
    return Scenario.model_validate({"load": {"rps": "1000"}} | keys)


def trial_ms(scenario, starts=0, choice=SLICED):
    rounds = [ScriptedBench().round("steady", scenario, choice) for _ in range(starts)]
    return StartPlan.after(scenario, rounds, paired=True).trial_ns(scenario, choice) / MILLISECOND


def test_trials_begin_short_and_grow_while_the_verdict_is_open():
    lengths = [trial_ms(scenario_with(), starts) for starts in (0, 7, 8, 12, 16, 400)]
    assert lengths == [200, 200, 400, 800, 1000, 1000]


@pytest.mark.parametrize(
    "keys",
    [
        {"duration": "1s"},
        {"warmup": "1s"},
        {"watch": {"error_rate": "1%"}},
        {"load": {"rps": "50"}},
    ],
)
def test_trials_are_whole_where_the_spec_or_a_metric_needs_that(keys):
    assert trial_ms(scenario_with(**keys)) == 1000


def test_a_stored_scenario_keeps_its_short_trials():
    stored = Scenario.model_validate(scenario_with().model_dump(mode="json"))
    assert (stored.warmup, trial_ms(stored)) == (None, 200)


def test_only_a_costly_start_serves_several_rounds():
    first = StartPlan.after(scenario_with(), [], paired=True)
    costs = (10 * MILLISECOND, SECOND // 2, 5 * SECOND, 600 * SECOND)
    assert [first.rounds_in_start(each, 200 * MILLISECOND) for each in costs] == [1, 3, 5, 8]


@pytest.mark.parametrize(
    ("keys", "released"),
    [
        ({}, "1:30f558f85e5686f9"),
        ({"warmup": "auto"}, "1:30f558f85e5686f9"),
        ({"warmup": "200ms"}, "1:30f558f85e5686f9"),
        ({"warmup": "1s"}, "1:6e46d1859ab170fc"),
    ],
)
def test_series_of_the_first_release_go_on(keys, released):
    assert scenario_with(**keys).workload_hash() == released


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"warmup": "off"}, "is not auto, 0, or a duration"),
        ({"min_duration": "5s"}, "than duration, which is 1 s"),
        ({"watch": {"memory_growth": "25"}}, "25% as a threshold, or 25B as a limit"),
    ],
)
def test_a_slip_in_these_keys_says_what_to_write(keys, message):
    with pytest.raises(ValueError, match=message):
        scenario_with(**keys)
