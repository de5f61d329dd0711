"""The last line of `tailwatch measure`, which has limits to check but no base."""

import pytest

from tailwatch.core.results.rounds import Round, Trial
from tailwatch.core.spec.scenario import Scenario
from tailwatch_cli.output.reports import show_measurement
from tailwatch_workers.measuring.common.plan import Plan
from tailwatch_workers.measuring.comparison import summarize


@pytest.mark.parametrize(("p50_ns", "word"), [(5e5, "Passed:"), (2e6, "Regressed:")])
def test_a_measurement_reports_its_limits_and_never_says_unchanged(p50_ns, word, capsys):
    scenario = Scenario.model_validate({"load": {"rps": "100"}, "watch": {"p50": {"max": "1ms"}}})
    trials = {"head": Trial(metrics={"p50": p50_ns}, latency=[], utilisation=0)}
    measured = Round(
        scenario="steady", pairing="sequential", seed=0, order=["head"], seconds=1, trials=trials
    )
    result = summarize(Plan(scenarios={"steady": scenario}, paired=False), None, "a", [measured])
    show_measurement(result, as_json=False)
    output = capsys.readouterr().out
    assert output.splitlines()[-1].startswith(word)
    assert "unchanged" not in output.lower()
