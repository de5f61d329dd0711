"""Cron schedules, the check for creep, and backfills."""

from datetime import UTC, datetime, timedelta

import pytest
from django.utils import timezone

from tailwatch.apps.alerts.models import Delivery
from tailwatch.apps.fleets.models import Fleet
from tailwatch.apps.projects.models import Project
from tailwatch.apps.triggers.models import Trigger


def let_the_time_come(team):
    Trigger.objects.exclude(cron="").update(next_at=timezone.now() - timedelta(days=3))
    team.settle()


def test_a_schedule_runs_once_for_all_missed_times_and_only_if_something_changed(team):
    team.trigger("nightly", "schedule", cron="30 2 * * *", time_zone="Asia/Tokyo")
    team.commit("a")
    team.settle()
    assert team.pairs(cause="schedule") == []
    let_the_time_come(team), let_the_time_come(team)
    team.commit("b"), team.commit("c")
    let_the_time_come(team)
    assert team.pairs(cause="schedule") == [("Start", "a"), ("a", "c")]
    next_at = Trigger.objects.get(name="nightly").next_at
    assert (next_at.hour, next_at.minute) == (17, 30)
    assert timedelta() < next_at - timezone.now() <= timedelta(days=1)


def test_a_time_that_the_clocks_skip_or_repeat_comes_once():
    trigger = Trigger(cron="30 2 * * *", time_zone="Europe/Berlin")
    spring = trigger.next_after(datetime(2027, 3, 27, 12, tzinfo=UTC))
    assert spring.astimezone(UTC) == datetime(2027, 3, 28, 1, tzinfo=UTC)
    autumn = trigger.next_after(datetime(2027, 10, 30, 12, tzinfo=UTC))
    assert (autumn.day, trigger.next_after(autumn + timedelta(seconds=1)).day) == (31, 1)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({}, "A schedule needs `cron`"),
        ({"cron": "* * * * * *"}, "cron: expected five fields"),
        ({"cron": "61 * * * *"}, "is not a schedule: bad minute"),
        ({"cron": "0 0 31 2 *"}, "is not a schedule"),
        ({"cron": "0 0 * * *", "time_zone": "../etc"}, "is not a time zone"),
        ({"cron": "0 0 * * *", "paths": ["/src"]}, "must start from the repository's top"),
        ({"cron": "0 0 * * *", "fleet": "none"}, "There is no fleet 'none'"),
    ],
)
def test_a_bad_trigger_names_its_cause(team, fields, message):
    reply = team.api("PUT", "/projects/shop/triggers/x", 422, event="schedule", **fields)
    assert message in reply["detail"]
    assert Trigger.objects.count() == 1


def test_the_newest_commit_is_checked_against_the_pinned_baseline_on_schedule(team):
    team.commit("a"), team.commit("b")
    team.settle()
    assert team.poll() == []
    for queued in (["b"], []):
        Project.objects.update(baseline_checked_at=timezone.now() - timedelta(hours=25))
        assert team.poll() == queued
    assert team.pairs(cause="baseline") == [("Start", "b")]


@pytest.fixture
def past(team):
    """Nine commits that were never measured, of which the fifth is slower."""
    team.api("DELETE", "/projects/shop/triggers/push")
    commits = [team.commit(str(n), 50 if n < 5 else 60) for n in range(1, 10)]
    team.poll()
    team.trigger("push", "push")
    team.project.channels.create(kind="email", address="team@example.com")
    return commits


@pytest.mark.parametrize("alert", [False, True])
def test_a_backfill_steps_through_the_past_and_bisects_what_it_finds(team, past, alert):
    for _ in range(2):
        team.api("POST", "/projects/shop/backfill", commits=100, step=3, alert=alert)
        team.settle()
    assert team.pairs(cause="backfill") == [("Start", "3"), ("3", "6"), ("6", "9")]
    assert [each["commit"]["sha"] for each in team.findings()] == [past[4]]
    assert Delivery.objects.count() == alert


def test_a_backfill_waits_for_pushes_and_can_be_stopped(team, past):
    Fleet.objects.update(max_leases=0)
    team.api("POST", "/projects/shop/backfill", commits=4)
    assert team.poll() == ["6", "7", "8", "9"]
    team.commit("pushed")
    team.poll()
    assert team.project.runs.order_by("-priority", "id")[0].head.subject == "pushed"
    team.api("DELETE", "/projects/shop/backfill")
    assert [head for _, head in team.pairs()] == ["pushed"]
    assert "step of 5" in team.api("POST", "/projects/shop/backfill", 422, commits=5000)["detail"]


def test_a_backfill_covers_its_last_step_and_does_not_silence_a_push(team, past):
    team.commit("slower", 70), team.commit("tip")
    Fleet.objects.update(max_leases=0)
    team.api("POST", "/projects/shop/backfill", commits=3, step=3)
    team.poll()
    team.project.runs.filter(head__subject="slower").update(priority=-9)
    Fleet.objects.update(max_leases=1)
    team.work()
    assert team.pairs(cause="backfill") == [("8", "tip")]
    assert (len(team.findings()), Delivery.objects.count()) == (1, 1)
