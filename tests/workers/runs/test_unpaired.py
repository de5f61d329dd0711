"""Findings of running services and soaks, which have only limits and their own past."""

import pytest
import yaml

from support.team import SCENARIO, spec_of
from support.undecided import Outcomes
from tailwatch.apps.projects.models import Project
from tailwatch_workers.measuring import comparison
from tailwatch_workers.runs.steps import measure

URL = "https://staging.example"


@pytest.fixture
def add_service(team):
    def add_service(expect=None, url=URL, **scenario):
        spec = yaml.safe_dump(
            {"target": {"url": url}, "scenarios": {"steady": SCENARIO | scenario}}
        )
        allowed = [{"url": "HTTPS://*.example:443/any", "max_rps": 2000}]
        return team.api(
            "POST", "/services", expect, name="staging", spec=spec, allowed_urls=allowed
        )

    return add_service


def observe(team, *latencies):
    """Each is what one run sees, and its repeat too. A pair gives the repeat's apart."""
    project = Project.objects.get(name="staging")
    for each in latencies:
        first, repeat = each if isinstance(each, tuple) else (each, each)
        team.flukes["service"] = first
        run = project.runs.get(id=team.api("POST", "/projects/staging/runs")["id"])
        team.work(until=run.follow_ups.exists)
        team.flukes["service"] = repeat
        team.work()
    return list(project.findings.order_by("id"))


def test_a_fluke_is_silent_a_step_is_told_once_and_its_end_is_noticed(team, add_service):
    add_service()
    assert observe(team, 50, 51, 49, 50, 50, (80, 50), 51) == []
    (finding,) = observe(team, 80, 80, 81)
    assert finding.summary.startswith("p50 latency in steady rose 6")
    assert (finding.last_good.depth, finding.commit.depth, finding.state) == (7, 8, "open")
    assert [each.state for each in observe(team, 50)] == ["open"]
    (finding,) = observe(team, 50)
    assert (finding.state, finding.fixed_by.depth) == ("fixed", 12)


def test_a_step_whose_repeats_all_fail_is_unconfirmed(team, add_service, monkeypatch):
    add_service()
    Outcomes(monkeypatch).of_repeats(*["fails"] * 3)
    (finding,) = observe(team, 50, 51, 49, 50, 50, 80)
    assert finding.summary.startswith("Unconfirmed: p50 latency in steady rose")
    assert (finding.last_good.depth, finding.commit.depth) == (4, 5)


def measure_by(monkeypatch, method, **changes):
    """Results then come from that method, with these changes to each of their scenarios."""

    def summarize(*given):
        result = comparison.summarize(*given)
        scenarios = [each.model_copy(update=changes) for each in result.scenarios]
        return result.model_copy(update={"method": method, "scenarios": scenarios})

    monkeypatch.setattr(measure, "summarize", summarize)


def test_a_new_method_opens_no_finding_and_is_judged_by_its_own_results(
    team, add_service, monkeypatch
):
    add_service()
    measure_by(monkeypatch, 1)
    observe(team, *[50] * 5)
    measure_by(monkeypatch, 2)
    assert observe(team, *[80] * 5) == []
    (finding,) = observe(team, 120)
    assert finding.culprit.metrics[0].change == pytest.approx(0.5, abs=0.02)
    measure_by(monkeypatch, 3)
    assert [each.state for each in observe(team, 50, 50)] == ["open"]


def test_a_trend_goes_on_over_a_new_method_and_pairing_with_one_mark(team, monkeypatch):
    for method, pairing in [(1, "sequential"), (2, "sliced"), (2, "sliced")]:
        measure_by(monkeypatch, method, pairing=pairing)
        team.commit(f"Change {team.project.runs.count()}")
        team.settle()
    chart = team.api("GET", "/projects/shop/trend/chart?scenario=steady&metric=p50")
    assert [(each["method"], each["chain"]) for each in chart["points"]] == [
        (method, 0) for method in (1, 1, 2, 2)
    ]
    assert [(each["kind"], each["depth"]) for each in chart["marks"]] == [("method", 2)]
    assert [each["method"] for each in team.trend()] == [1, 1, 2, 2]


def test_a_rise_from_zero_is_a_finding_with_no_relative_size(team, add_service):
    add_service()
    (finding,) = observe(team, *[0] * 5, 80)
    (metric,) = finding.culprit.metrics
    assert (metric.base, metric.change, metric.low, metric.high) == (0, None, None, None)
    assert [each.state for each in observe(team, 0, 0)] == ["fixed"]


def test_a_limit_needs_no_history_and_is_not_told_again_while_it_stays_broken(team, add_service):
    add_service(watch={"p50": {"max": "60us"}})
    (finding,) = observe(team, 70, 70, 90)
    assert finding.summary.startswith("p50 latency in steady broke its limit with 70")
    assert finding.project.runs.filter(cause="follow_up").count() == 1
    assert [each.state for each in observe(team, 50, 50, 70)] == ["fixed", "open"]


def test_load_goes_only_where_and_as_fast_as_an_administrator_allows(team, add_service):
    assert (
        "Load may not go to https://example.org"
        in add_service(422, "https://example.org")["detail"]
    )
    assert "may get 2,000 requests a second" in add_service(422, load={"rps": 2001})["detail"]
    add_service()
    team.api("PATCH", "/projects/staging", allowed_urls=[])
    run_id = team.api("POST", "/projects/staging/runs")["id"]
    team.work()
    assert f"tailwatch project allow NAME {URL}" in team.api("GET", f"/runs/{run_id}")["summary"]


def test_a_service_refuses_what_needs_commits_and_a_repository_refuses_a_url(team, add_service):
    add_service()
    for method, path, body in [
        ("POST", "/runs", {"ref": "main"}),
        ("POST", "/backfill", {"commits": 1}),
        ("PUT", "/triggers/push", {"event": "push"}),
        ("PATCH", "", {"repository": str(team.repo.path)}),
    ]:
        assert (
            "is a running service"
            in team.api(method, f"/projects/staging{path}", 422, **body)["detail"]
        )
    team.commit("Aim", files={"tailwatch.yml": Project.objects.get(name="staging").spec})
    team.settle()
    assert "tailwatch service add" in team.project.runs.get().result["error"]


def test_a_soak_runs_only_when_named_and_its_limit_names_the_commits_since_the_last(team):
    soak = {"soak": "10s", "watch": {"p50": {"max": "60us"}}}
    team.commit("Add a soak", files={"tailwatch.yml": spec_of(steady={}, night=soak)})
    team.settle()
    assert list(team.project.runs.get().plan["scenarios"]) == ["steady"]

    def soaked(**body):
        run_id = team.api("POST", "/projects/shop/runs", **{"scenarios": ["night"]} | body)["id"]
        team.work()
        return team.api("GET", f"/runs/{run_id}")

    assert (run := soaked())["kind"] == "measurement"
    assert [each["purpose"] for each in run["comparisons"]] == ["main"]
    assert "needs a run of its own" in soaked(scenarios=["night", "steady"])["summary"]
    team.api("DELETE", "/projects/shop/triggers/push")
    team.commit("Leak", p50=70)
    team.commit("Tidy")
    team.poll()
    assert soaked()["verdict"] == "regressed"
    assert "broke its limit with 70" in team.findings()[0]["summary"]
    assert "over the 2 commits" in team.findings()[0]["summary"]


def test_costs_add_so_the_end_of_the_first_step_leaves_the_second_open(team, add_service):
    add_service()
    found = observe(team, *[50] * 5, *[570] * 5, 775, 255, 255)
    assert [each.state for each in found] == ["fixed", "open"]
