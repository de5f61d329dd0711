"""A command's benchmarks on a server: really run, from a push to a finding and its end."""

from contextlib import nullcontext

import pytest

from support.benches import this_machine
from support.imports import go_test
from support.microbenchmarks import command_spec, stated
from tailwatch.apps.alerts.models import Delivery
from tailwatch.core.metrics.benchmark_names import short_name
from tailwatch_workers.measuring.rounds import benchmark_trials
from tailwatch_workers.measuring.rounds.measurer import Measurer
from tailwatch_workers.runs.steps import measure

LONG = "BM_copy<" + "std::vector<int>, " * 8 + "int>/min_time:0.5"


@pytest.fixture
def team_on_this_machine(team, tmp_path, monkeypatch):
    with this_machine(tmp_path) as hosts:
        monkeypatch.setattr(measure, "hosts_of", lambda *_: nullcontext(hosts))
        monkeypatch.setattr(measure, "require_hosts", lambda *_: None)
        monkeypatch.setattr(measure, "Measurer", Measurer)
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


def test_series_and_findings_under_short_names_go_on_under_full_ones(
    team_on_this_machine, monkeypatch
):
    team, spec = team_on_this_machine, command_spec(watch={"BenchmarkEncode.time": "5%"})

    def push(subject, output):
        team.commit(subject, files={"tailwatch.yml": spec, "results.json": output})
        team.settle()

    with monkeypatch.context() as release:
        release.setattr(
            benchmark_trials, "_own_names", lambda _, all: {n: short_name(n) for n in all}
        )
        push("add", go_test(Encode=100))
        push("slow", go_test(Encode=500))
    assert team.project.findings.get().culprit.metrics[0].metric == "BenchmarkEncode.time"
    second = go_test(Encode=9000).replace("shop", "cart")
    push("gain", second + go_test(Encode=500))
    push("fix", second + go_test(Encode=100))

    assert [each["state"] for each in team.findings()] == ["fixed"]
    points = team.api("GET", "/projects/shop/trend?scenario=micro&metric=shop/BenchmarkEncode.time")
    assert [each["value"] for each in points] == [100, 500, 500, 100]
    assert team.project.series.count() == 2


def test_a_deleted_benchmark_fails_its_commit_and_no_later_one(team_on_this_machine):
    team, verdicts = team_on_this_machine, []
    for subject, names in [
        ("add", "abc"),
        ("delete", "ab"),
        ("later", "ab"),
        ("delete another\n\nTailwatch-Accept: micro", "a"),
    ]:
        results = stated(dict.fromkeys(names, 7))
        sha = team.commit(subject, files={"tailwatch.yml": command_spec(), "results.json": results})
        team.settle()
        verdicts.append(team.project.runs.filter(head__sha=sha).earliest("id").result["verdict"])
    assert verdicts[1:] == ["failed", "unchanged", "unchanged"]
