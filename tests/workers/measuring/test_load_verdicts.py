"""What is concluded about named requests, handshakes and searches, from rounds of set figures."""

from support.rounds import ScriptedBench, compared, plan_of
from tailwatch.core.results.rounds import Problem
from tailwatch_workers.measuring.common.plan import Plan
from tailwatch_workers.measuring.comparison import measure_rounds
from tailwatch_workers.measuring.load.trials import SEARCH_CUT_SHORT

MIX = {"rps": "2000", "requests": [{"name": "browse", "weight": "999"}, {"name": "buy"}]}
STORM = [{"rps": "2000"}, {"handshakes": "true"}]
SEARCH = {"rps": "100", "capacity": {"p99": "2ms"}}


def test_one_request_regresses_by_name():
    plan = plan_of(load=MIX, watch={"p50": "3%", "buy.p50": "3%"})
    result = compared(plan, {"buy.p50": 1e6}, {"buy.p50": 2e6})
    assert [each.metric for each in result.regressions] == ["buy.p50"]
    assert result.sentence().startswith("p50 latency of buy in steady rose")
    narrow = plan.narrowed_to(result.regressions)
    assert Plan.model_validate(narrow.model_dump(mode="json")) == narrow
    assert narrow.family_size([]) == 1


def test_a_rare_request_that_fails_fast_has_not_improved():
    base, head = ({"buy.p50": p50, "buy.error_rate": rate} for p50, rate in ((1e6, 0), (1e5, 0.9)))
    result = compared(plan_of(load=MIX, watch={"buy.p50": "3%"}), base, head)
    assert result.verdict == "failed"
    assert "head's requests named buy fail" in result.sentence()


def test_requests_are_not_credited_for_refused_handshakes():
    head = {"p50": 20e3, "handshake_error_rate": 0.4}
    result = compared(plan_of(load=STORM), {"handshake_error_rate": 0}, head)
    assert result.verdict == "failed"
    assert result.scenarios[0].pairing_reason == "handshakes go to one side at a time"


def test_a_search_that_the_generator_ended_is_never_unchanged():
    plan, same = plan_of(load=SEARCH, watch={"capacity": "5%"}), {"capacity": 9000}
    gave_out = Problem(code=SEARCH_CUT_SHORT, message="It gave out.", invalidates=False)
    assert compared(plan, same, same).verdict == "unchanged"
    assert compared(plan, same, same, [gave_out]).verdict == "inconclusive"
    assert compared(plan, same, {"capacity": 6000}).verdict == "regressed"
    assert plan.noise_check() is None


def test_a_pause_follows_its_scenario_only_when_another_is_next():
    storm, calm = (plan_of(**keys).scenarios["steady"] for keys in ({"pause": "2s"}, {}))
    for scenarios, expected in (({"storm": storm, "calm": calm}, 3), ({"storm": storm}, 0)):
        bench, pauses = ScriptedBench(), []
        bench.pause = pauses.append
        list(measure_rounds(bench, Plan.measurement(scenarios, 3), []))
        assert pauses == [2 * 10**9] * expected
