from datetime import UTC, datetime

import pytest
from django.utils import timezone

from support.rows import make_project
from support.team import Api
from tailwatch.apps.accounts.models import User
from tailwatch.apps.fleets.models import Fleet, Lease


@pytest.fixture
def activity(db):
    api = Api(User.objects.create_superuser("admin"))
    return lambda: api("GET", "/fleets/local/activity")


def test_spending_adds_up_day_by_day_from_the_start_of_the_month(activity, monkeypatch):
    def at(month, day, hour=0):
        return datetime(2030, month, day, hour, tzinfo=UTC)

    monkeypatch.setattr(timezone, "now", lambda: at(2, 3, 12))
    for start, end in ((at(1, 31, 20), at(2, 1, 2)), (at(2, 2, 23), None), (at(1, 5), at(1, 6))):
        lease = Lease.reserve(Fleet.local(), None)
        lease.store(requested_at=start, destroyed_at=end, machines=2, hourly_cost=0.5)

    shown = activity()

    spent = [(each["vm_hours"], each["cost"]) for each in shown["spending"]]
    assert spent == [(0, 0), (4, 1), (6, 1.5), (30, 7.5)]
    assert shown["month_ends_at"].startswith("2030-03-01T00:00:00")


def test_the_queue_is_in_the_order_of_admission_and_of_this_fleet_alone(activity):
    runs, other = make_project().runs, Fleet.objects.create(name="other", module="local")
    lease = Lease.reserve(Fleet.local(), None)
    push, urgent = runs.create(cause="push"), runs.create(cause="manual", priority=1)
    running = runs.create(cause="push", state="measuring", lease=lease)
    runs.create(cause="push", fleet=other)
    runs.create(cause="push", state="finished", lease=lease)

    shown = activity()

    assert ([run["id"] for run in shown["queue"]], shown["queued"]) == ([urgent.id, push.id], 2)
    assert [(run["id"], run["lease_id"]) for run in shown["running"]] == [
        (running.id, str(lease.id))
    ]
