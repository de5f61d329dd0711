"""When a series goes on, and when a new one starts."""

import pytest

from support.team import spec_of
from tailwatch.apps.fleets.models import Fleet
from tailwatch.core.spec.file.document import SpecError
from tailwatch.core.spec.file.reader import parse_spec


def test_a_renamed_scenario_keeps_its_series_its_triggers_and_its_findings(team):
    team.trigger("push", "push", scenarios=["steady"])
    team.commit("slow", 60)
    team.commit("rename", files={"tailwatch.yml": spec_of(calm={"formerly": "steady"})})
    team.commit("fix", 50)
    team.settle()
    team.api("POST", "/projects/shop/runs", ref="main~2")
    team.work()
    points = team.trend("calm")
    assert [each["commit"]["subject"] for each in points] == ["Start", "slow", "rename", "fix"]
    assert len({each["workload"] for each in points}) == 1
    assert {each["scenario"] for each in team.api("GET", "/projects/shop/metrics")} == {"calm"}
    assert team.findings()[0]["state"] == "fixed"


def test_two_scenarios_cannot_share_a_past():
    with pytest.raises(SpecError, match="b cannot be formerly a"):
        parse_spec(spec_of(a={}, b={"formerly": "a"}).encode(), "tailwatch.yml")


def test_another_workload_or_machine_class_starts_a_new_series(team):
    team.commit("rate", files={"tailwatch.yml": spec_of(steady={"load": {"rps": 3000}})})
    team.settle()
    team.commit("load", files={"tailwatch.yml": spec_of(steady={"load": {"rps": 4000}})})
    team.settle()
    Fleet.objects.create(name="big", module="local")
    team.api("PATCH", "/projects/shop", fleet="big")
    team.commit("machine")
    team.settle()
    lines = {}
    for point in team.trend():
        key = point["workload"], point["machine_class"]
        lines.setdefault(key, []).append(point["commit"]["subject"])
    assert list(lines.values()) == [["Start", "rate"], ["rate", "load"], ["load", "machine"]]
