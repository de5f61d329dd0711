"""`/metrics`, on rows and on a Redis whose contents the tests choose."""

import socket
from datetime import timedelta

import pytest
from django.db import OperationalError, connection
from django.utils import timezone
from prometheus_client.parser import text_string_to_metric_families

from support.histories import add_commits, add_comparisons, add_series
from support.rows import make_project
from support.team import member
from tailwatch.adapters import heartbeats
from tailwatch.apps.fleets.models import Fleet, Lease
from tailwatch.apps.fleets.usage import usage_this_month
from tailwatch.apps.runs.models import Run
from tailwatch.apps.series.models import Point
from tailwatch.core.results.live import LiveFigures
from tailwatch.ops.monitoring import live, results

pytestmark = pytest.mark.django_db


@pytest.fixture
def scrape(client, settings):
    """A gauge's values, by those of its labels that are named."""
    settings.METRICS_TOKEN = "token"

    def scrape(name, *labels):
        reply = client.get("/metrics", headers={"Authorization": "Bearer token"})
        samples = [s for each in text_string_to_metric_families(reply.text) for s in each.samples]
        assert len({(s.name, str(s.labels)) for s in samples}) == len(samples)
        own = (each for each in samples if each.name == f"tailwatch_{name}")
        return {" ".join(each.labels.get(key, "") for key in labels): each.value for each in own}

    return scrape


def ago(minutes):
    return timezone.now() - timedelta(minutes=minutes)


def in_hours(ages):
    return {key: round(seconds / 3600) for key, seconds in ages.items()}


def publisher(project, lease=None, **fields):
    run = project.runs.create(cause="push", **fields)
    return run, live.Publisher(run, lease or Lease.reserve(project.fleet, project.id))


def test_the_latest_result_is_that_of_the_deepest_commit_on_the_branch(scrape):
    project = make_project()
    commits = add_commits(project, 4)
    pairs = add_comparisons(project, commits)
    add_series(pairs[2:], [30, 40], [0.5, 0.3], scenario='a "b"\n\\')
    add_series(pairs[:2], [10, 20], [None, 1], scenario='a "b"\n\\', machine_class="older")
    Point.objects.filter(value=30).update(verdict="inconclusive")
    commits[3].on_branch = False
    commits[3].save()
    assert scrape("result", "scenario") == {'a "b"\n\\': 30}
    assert scrape("result_change", "metric") == {"p50": 0.5}
    assert scrape("result_verdict", "verdict") == {"inconclusive": 1}
    assert scrape("result_regressed") == {"": 0}


def test_a_project_with_too_many_series_keeps_the_watched_and_crowds_out_no_other(
    scrape, monkeypatch
):
    monkeypatch.setattr(results, "MAX_SERIES_PER_PROJECT", 2)
    for name, scenarios in (("shop", "abcde"), ("blog", "x")):
        project = make_project(name)
        pairs = add_comparisons(project, add_commits(project, 1))
        for scenario in scenarios:
            add_series(pairs, [1], [None], scenario=scenario)
    Point.objects.update(verdict="")
    Point.objects.filter(series__scenario="e").update(verdict="unchanged")
    assert scrape("result", "project", "scenario").keys() == {"shop e", "shop a", "blog x"}
    assert scrape("results_left_out", "project") == {"shop": 3, "blog": 0}


def test_what_waits_has_an_age(scrape):
    project = make_project()
    elsewhere = {"fleet": Fleet.objects.create(name="aws", module="aws")}
    for minutes, fields in (120, {}), (60, {}), (600, {"awaits_artifact": True}), (420, elsewhere):
        run = project.runs.create(cause="push", **fields)
        Run.objects.filter(id=run.id).update(created_at=ago(minutes))
    assert in_hours(scrape("queue_age_seconds", "fleet")) == {"local": 2, "aws": 7}

    project.store(due_at=ago(180), poll_failing_since=ago(240))
    project.runs.create(cause="push", state="measuring", heartbeat_at=ago(300))
    waits = in_hours(scrape("step_wait_seconds", "task"))
    assert (waits["poll_project"], waits["advance_run"], waits["send_delivery"]) == (3, 5, 0)
    assert in_hours(scrape("poll_failing_seconds", "project")) == {"shop": 4}


def test_leases_and_spending(scrape):
    Fleet.local()
    fleet = Fleet.objects.create(name="aws", module="aws", hourly_cost=3, monthly_cost=100)
    late, gone = Lease.reserve(fleet, None), Lease.reserve(fleet, None)
    late.store(state="ready", stuck=True, expires_at=ago(60))
    gone.store(state="destroyed", requested_at=ago(90), destroyed_at=ago(0), expires_at=ago(600))
    assert {k: n for k, n in scrape("leases", "fleet", "state").items() if n} == {"aws ready": 1}
    assert scrape("stuck_leases", "fleet") == {"aws": 1, "local": 0}
    assert in_hours(scrape("lease_overdue_seconds", "fleet")) == {"aws": 1, "local": 0}
    assert scrape("month_cost", "fleet") == {"aws": usage_this_month(fleet).cost}
    assert scrape("month_cost_limit", "fleet") == {"aws": 100}


def test_deliveries_are_counted_by_kind_and_no_address_shows(scrape):
    project = make_project()
    for removed in (False, True):
        channel = project.channels.create(kind="slack", address="hush", removed=removed)
        for state in ("failed", "failed", "pending"):
            channel.deliveries.create(event="test", state=state)
        channel.deliveries.update(created_at=ago(600 if removed else 60))
    Lease.reserve(project.fleet, None).notices.create(kind="email", address="hush", state="failed")
    counts = {key: n for key, n in scrape("deliveries", "kind", "state").items() if n}
    assert counts == {"slack failed": 2, "slack pending": 1, "email failed": 1}
    assert in_hours(scrape("delivery_age_seconds", "kind"))["slack"] == 1


def test_a_worker_counts_until_its_heartbeat_is_old(scrape, monkeypatch):
    for name in "ab":
        heartbeats.HeartbeatSender("worker", name, ["measure", f"measure.{name}"]).beat()
    heartbeats.HeartbeatSender("scheduler").beat()
    assert scrape("workers", "queue") == dict.fromkeys(heartbeats.QUEUES, 0) | {"measure": 2}
    assert scrape("schedulers") == {"": 1}
    monkeypatch.setattr(heartbeats, "DEAD_AFTER_SECONDS", 0)
    assert (scrape("workers", "queue")["measure"], scrape("schedulers")) == (0, {"": 0})


def test_runs_on_one_lease_take_over_its_labels_and_figures_expire(scrape, monkeypatch):
    monkeypatch.setattr(live, "KEPT_SECONDS", 600)
    project = make_project()
    lease = Lease.reserve(project.fleet, project.id)
    for p50 in (9e6, 2e6):
        run, publish = publisher(project, lease)
        publish("steady", "head", LiveFigures(p50_ns=p50))
    fork, publish = publisher(project, from_fork=True)
    for scenario in "abc":
        publish(scenario, "base", LiveFigures(rss_bytes=5))
    labels = ("project", "fleet", "slot", "scenario", "side")
    ours, theirs = "shop local 0 steady head", "shop local 1 (fork) base"
    assert scrape("live_run", *labels) == {ours: run.id, theirs: fork.id}
    assert scrape("live_p50_seconds", *labels) == {ours: 0.002}
    monkeypatch.setattr(live, "KEPT_SECONDS", 0)
    assert scrape("live_run") == {}


def test_without_redis_trials_go_on_and_the_rest_is_still_given(scrape, settings, caplog):
    run, publish = publisher(make_project())
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        settings.REDIS_URL = f"redis://127.0.0.1:{deaf.getsockname()[1]}"
        for side in ("base", "head"):
            publish("steady", side, LiveFigures())
        assert caplog.text.count(f"Redis does not take the figures of run {run.id}") == 1
        assert scrape("reachable", "service") == {"database": 1, "redis": 0}
        assert scrape("runs", "state")["queued"] == 1


def test_without_the_database_heartbeats_are_still_given(scrape):
    def refuse(*_):
        raise OperationalError("the database system is shutting down")

    with connection.execute_wrapper(refuse):
        assert scrape("reachable", "service") == {"database": 0, "redis": 1}
        assert scrape("schedulers") == {"": 0}


def test_only_members_are_told_where_grafana_is(client, settings):
    project = make_project(public=True)
    path, viewer = f"/runs/{project.runs.create(cause='push').id}", member(project, "viewer")
    assert viewer("GET", path)["grafana_url"] is None
    settings.GRAFANA_URL = "https://example.com/grafana"
    link = viewer("GET", path)["grafana_url"]
    assert link.startswith("https://example.com/grafana/d/tailwatch-live?from=")
    assert "&to=now&" in link
    assert client.get(f"/api/v1{path}").json()["grafana_url"] is None
