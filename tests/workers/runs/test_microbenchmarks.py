"""A command's benchmarks on a server: really run, from a push to a finding and its end."""

from contextlib import nullcontext

import pytest

from support.benches import this_machine
from support.microbenchmarks import command_spec, stated
from tailwatch.alerts.models import Delivery
from tailwatch_workers.measuring.bench import Bench
from tailwatch_workers.runs import measuring

LONG = "BM_copy<" + "std::vector<int>, " * 8 + "int>/min_time:0.5"


@pytest.fixture
def team_on_this_machine(team, tmp_path, monkeypatch):
    with this_machine(tmp_path) as hosts:
        monkeypatch.setattr(measuring, "hosts_of", lambda *_: nullcontext(hosts))
        monkeypatch.setattr(measuring, "require_hosts", lambda *_: None)
        monkeypatch.setattr(measuring, "Bench", Bench)
        yield team


def test_a_slower_benchmark_is_bisected_reported_and_seen_to_be_fixed(team_on_this_machine):
    team = team_on_this_machine

    def commit(subject, time):
        files = {"tailwatch.yml": command_spec(), "results.json": stated({LONG: time, "sort": 7})}
        return team.commit(subject, files=files)

    team.project.channels.create(kind="email", address="team@example.com")
    good = commit("add", 10)
    team.settle()
    slow, later = commit("slow", 20), commit("later", 20)
    team.api("POST", "/projects/shop/runs", ref=later, base=good)
    team.work()

    (finding,) = team.project.findings.all()
    assert finding.comparison.run.kind == "bisection"
    assert (finding.last_good.sha, finding.commit.sha) == (good, slow)
    assert finding.culprit.sentence().startswith(f"time of {LONG} in micro rose 100%")
    assert Delivery.objects.filter(finding=finding).count() == 1

    path = f"/comparisons/{finding.comparison_id}"
    (trials,) = team.api("GET", f"{path}/trials")
    assert trials["rounds"][0]["metrics"]["head"]["sort.time"] == 7000
    assert team.api("GET", f"{path}/details")[0]["problems"] == []
    assert b"sort.time (ns)" in team.api.client.get(f"/api/v1{path}/export?format=csv").content
    team.api("GET", f"{path}/export?format=fortio", 404)

    commit("fix", 10)
    team.settle()
    assert team.findings()[0]["state"] == "fixed"
    points = team.api("GET", "/projects/shop/trend?scenario=micro&metric=sort.time")
    assert {each["commit"]["subject"] for each in points} >= {"add", "fix"}
    assert {each["value"] for each in points} == {7000}
