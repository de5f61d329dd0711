"""Findings of running services and soaks, which have only limits and their own past."""

import pytest
import yaml

from support.team import SCENARIO, spec_of
from tailwatch.projects.models import Project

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


def test_a_limit_needs_no_history_and_is_not_told_again_while_it_stays_broken(team, add_service):
    add_service(watch={"p50": {"max": "60us"}})
    (finding,) = observe(team, 70, 70, 90)
    assert finding.summary.startswith("p50 latency in steady broke its limit with 70")
    assert finding.project.runs.filter(kind="confirmation").count() == 1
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
