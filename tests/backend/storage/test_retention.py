import os
import time
from datetime import timedelta

import psycopg
import pytest
import yaml
from django.db import connection, transaction
from django.utils import timezone

from support.profiles import store_profile
from support.rows import make_finding
from support.team import SCENARIO, step
from tailwatch.adapters import database_locks
from tailwatch.adapters.storage import artifact_store
from tailwatch.apps.common.steps import claimed
from tailwatch.apps.logs.models import Retention
from tailwatch.apps.logs.writer import Log
from tailwatch.apps.runs.models import Trial
from tailwatch_workers import retention
from tailwatch_workers.retention import apply_retention


@pytest.fixture
def apply(team):
    Retention.objects.all().delete()
    row = Retention.objects.create()
    return lambda: step(row, apply_retention) or row


def ago(days):
    return timezone.now() - timedelta(days=days)


def age(key, days):
    os.utime(artifact_store.open_store().path(key), (time.time() - days * 86400,) * 2)


def log_of(team, run):
    return team.api("GET", f"/runs/{run.id}/log")


def ended_run(team, days):
    run = team.project.runs.create(cause="manual", state="finished", ended_at=ago(days))
    Log(run.log_prefix).write("A line")
    return run


def upload(team, commit, content, expect=200):
    path = f"/api/v1/projects/shop/artifacts/{commit}"
    reply = team.api.client.put(path, content, "application/octet-stream")
    assert reply.status_code == expect, reply.content
    return reply.json()


def test_on_s3_old_logs_go_and_say_so_while_results_and_findings_stay(team, s3, apply, settings):
    team.commit("Slow", p50=100)
    team.settle()
    old, *_, recent = team.project.runs.order_by("id")
    team.project.runs.exclude(id=recent.id).update(ended_at=ago(91))
    team.project.runs.filter(id=recent.id).update(ended_at=ago(89))

    def results():
        run = team.api("GET", f"/runs/{old.id}")
        return run["result"], team.findings(), team.trend(), Trial.objects.count()

    before = results()
    assert len(before[1]) == 1
    assert log_of(team, old)["text"]
    assert not (settings.HOME.parent / "artifacts").exists()

    apply()

    assert results() == before
    assert all(f"/runs/{recent.id}/" in key for key in s3.stored())
    assert log_of(team, recent)["text"]
    assert not log_of(team, recent)["expired"]
    for days in (90, 1000, 0):
        settings.KEEP_DAYS = settings.KEEP_DAYS | {"logs": days}
        apply()
        gone = log_of(team, old)
        assert (gone["expired"], gone["text"]) == (True, "")
        assert "has expired" in gone["note"]


def test_a_log_is_as_old_as_the_end_of_its_run_or_check(team, apply):
    long_run = team.project.runs.create(cause="manual", state="measuring")
    checks = [team.project.fleet.checks.create(state=state) for state in ("failed", "measuring")]
    team.project.fleet.checks.update(created_at=ago(200))
    for row in (long_run, *checks):
        Log(row.log_prefix).write("A line")
        age(*artifact_store.keys_under(row.log_prefix), 200)
    apply()
    logs = [team.api("GET", f"/fleet-checks/{check.id}/log") for check in checks]
    logs.append(log_of(team, long_run))
    assert [(log["expired"], "A line" in log["text"]) for log in logs] == [
        (True, False),
        (False, True),
        (False, True),
    ]
    assert artifact_store.keys_under(checks[0].log_prefix) == []


def test_an_old_profile_loses_its_stacks_and_keeps_its_functions(team, apply):
    with transaction.atomic():
        old, new = (make_finding(team.project, depth, depth + 1).comparison for depth in (5, 7))
    for comparison, days in ((old, 181), (new, 179)):
        store_profile(comparison)
        comparison.profiles.update(created_at=ago(days))
    apply()
    assert team.api("GET", f"/comparisons/{new.id}/profiles/steady")["stacks"]["names"]
    team.api("GET", f"/comparisons/{old.id}/profiles/steady", 410)
    (summary,) = team.api("GET", f"/comparisons/{old.id}/profiles")["profiles"]
    assert summary["functions"][0]["function"] == "parse"


def test_old_builds_and_leftovers_go_and_zero_days_is_for_ever(team, apply, settings):
    builds = f"projects/{team.project.id}/builds"
    ages = {f"{builds}/outputs/old": 31, f"{builds}/caches/old": 31, f"{builds}/outputs/new": 29}
    ages |= {"somebody/elses": 999, f"{builds}/.killed": 2, f"{builds}/.under-way": 0}
    for key, days in ages.items():
        artifact_store.put(key, b"content")
        age(key, days)
    run, defaults = ended_run(team, 999), settings.KEEP_DAYS

    def gone():
        return {key for key in ages if not artifact_store.open_store().path(key).exists()}

    settings.KEEP_DAYS = dict.fromkeys(defaults, 0)
    apply()
    assert gone() == {f"{builds}/.killed"}
    assert log_of(team, run)["text"]
    settings.KEEP_DAYS = defaults
    apply()
    assert gone() == {f"{builds}/.killed", f"{builds}/outputs/old", f"{builds}/caches/old"}


def test_uploads_go_only_when_asked_and_never_from_under_a_run(team, apply, settings):
    folder = f"projects/{team.project.id}/artifacts"
    replaced = upload(team, "a" * 40, "replaced")["digest"]
    old, shared, pinned = (upload(team, each * 40, each)["digest"] for each in "abc")
    team.project.artifacts.update(arrived_at=ago(400))
    upload(team, "d" * 40, "b")
    team.project.runs.create(cause="manual", artifacts={"c" * 40: {"digest": pinned}})
    for digest in (replaced, old, shared, pinned):
        age(f"{folder}/{digest}", 400)

    def kept():
        return {key.rpartition("/")[2] for key in artifact_store.keys_under(folder)}

    apply()
    assert kept() == {old, shared, pinned}
    settings.KEEP_DAYS = settings.KEEP_DAYS | {"artifacts": 365}
    apply()
    assert kept() == {shared, pinned}
    assert [each.commit for each in team.project.artifacts.all()] == ["d" * 40]


def test_it_waits_for_a_backup_and_two_messages_make_one_pass(team, apply):
    run = ended_run(team, 100)
    with psycopg.connect(connection.connection.info.dsn, password=_password()) as backup:
        backup.execute("SELECT pg_advisory_lock_shared(%s, %s)", database_locks.REMOVAL_LOCK)
        assert apply().applied_at is None
        assert log_of(team, run)["text"]
        backup.execute("SELECT pg_advisory_unlock_all()")
    row = apply()
    assert log_of(team, run)["expired"]
    with claimed(Retention, row.id) as second:
        assert second is None
    assert row.due_at > row.applied_at + retention.EVERY / 2


def _password():
    return connection.settings_dict["PASSWORD"]


def test_a_long_pass_goes_on_in_further_steps(team, apply, monkeypatch):
    monkeypatch.setattr(retention, "STEP_SECONDS", -1)
    for _ in range(2):
        ended_run(team, 100)
    for left in (1, 0):
        assert apply().due_at <= timezone.now()
        assert len(artifact_store.keys_under("projects")) == left
    assert apply().applied_at


def test_a_full_store_refuses_uploads_and_costs_a_run_only_its_log(team, s3):
    spec = {"artifact": "upload", "target": {"start": "./server"}, "scenarios": {"a": SCENARIO}}
    commit = team.commit("Use artifacts", files={"tailwatch.yml": yaml.safe_dump(spec)})
    upload(team, commit, "50")
    s3.refusal = 403, "QuotaExceeded"
    assert "store is full" in upload(team, commit, "100", expect=507)["detail"]
    team.settle()
    run = team.project.runs.get()
    assert run.state == "finished"
    assert "could not be stored. The artifact store is full" in log_of(team, run)["note"]

    other = team.project.runs.create(cause="manual")
    log = Log(other.log_prefix)
    log.write("While full")
    s3.refusal = None
    log.write("With room")
    assert "While full" in log_of(team, other)["text"]
    assert log_of(team, other)["note"] == ""
