"""Which run gets which lease, and when none does."""

from datetime import timedelta

import pytest
from django.utils import timezone

from tailwatch.apps.fleets.models import Fleet, Lease, LeaseState
from tailwatch.apps.fleets.usage import usage_this_month
from tailwatch.apps.projects.models import Project
from tailwatch.apps.runs.admission import admit_runs
from tailwatch.apps.runs.models import Run, RunCause, RunKind, RunState
from tailwatch.apps.runs.queue import cancel, enqueue, retry

pytestmark = pytest.mark.django_db


@pytest.fixture
def fleet():
    return Fleet.objects.create(name="cloud", module="local")


def change(row, **fields):
    type(row).objects.filter(pk=row.pk).update(**fields)


def queue(fleet, project="shop", cause=RunCause.PUSH, **fields):
    own = Project.objects.get_or_create(name=project, defaults={"fleet": fleet})[0]
    return admitted(enqueue(own, cause, "main", **fields))


def admitted(run):
    admit_runs()
    return Run.objects.get(id=run.id)


def finish(run):
    run.lease.request()
    run.lease.store(state=LeaseState.READY)
    run.store(state=RunState.FINISHED)
    run.release_lease(keep_warm=True)
    return run


def is_released(lease):
    return Lease.objects.get(id=lease.id).released


def test_leases_are_limited_and_take_the_lowest_free_slot(fleet):
    change(fleet, max_leases=3)
    runs = [queue(fleet) for _ in range(4)]
    assert [run.lease and run.lease.slot for run in runs] == [0, 1, 2, None]
    assert (
        runs[3].progress == "Waiting for a lease: the fleet cloud allows 3 at once (--max-leases)."
    )
    assert len({run.lease.public_key for run in runs[:3]}) == 3
    runs[1].lease.mark_destroyed()
    assert admitted(runs[3]).lease.slot == 1


def test_a_warm_lease_goes_to_one_run_of_its_project(fleet):
    first, second, third = (queue(fleet) for _ in range(3))
    finish(first)
    assert admitted(second).lease == first.lease
    assert admitted(third).lease is None


def test_another_project_has_it_given_back_and_is_not_passed(fleet):
    first, other, later = queue(fleet), queue(fleet, "blog"), queue(fleet)
    finish(first)
    assert admitted(other).lease is admitted(later).lease is None
    assert is_released(first.lease)
    first.lease.mark_destroyed()
    assert admitted(other).lease.project.name == "blog"
    assert admitted(later).lease is None


def test_one_waiting_run_has_only_one_lease_given_back(fleet):
    change(fleet, max_leases=2)
    warm = [finish(run).lease for run in [queue(fleet), queue(fleet)]]
    admitted(queue(fleet, "blog"))
    assert [is_released(lease) for lease in warm] == [True, False]


@pytest.mark.parametrize("kind", [RunKind.CONFIRMATION, RunKind.BISECTION])
def test_a_repeat_never_gets_the_lease_of_what_it_repeats(fleet, kind):
    parent = finish(queue(fleet))
    repeat = queue(fleet, cause=RunCause.FOLLOW_UP, kind=kind, parent=parent)
    assert repeat.lease is None
    assert is_released(parent.lease)


@pytest.mark.parametrize(("hours_left", "reused"), [(3.1, True), (2.9, False)])
def test_no_run_starts_on_a_lease_past_half_its_life(fleet, hours_left, reused):
    lease = finish(queue(fleet)).lease
    change(lease, expires_at=timezone.now() + timedelta(hours=hours_left))
    assert (queue(fleet).lease == lease) is reused
    assert is_released(lease) is not reused


def test_a_lease_from_before_the_fleet_changed_is_not_reused(fleet):
    finish(queue(fleet))
    change(fleet, revision=2)
    assert queue(fleet).lease is None


def spend(fleet, monkeypatch, hourly_cost):
    """Two machines, for the last five hours of one month and the first three of the next."""
    start = timezone.now().replace(day=1, hour=0, minute=0, second=0, microsecond=0)
    monkeypatch.setattr(timezone, "now", lambda: start + timedelta(hours=3))
    run = finish(queue(fleet))
    since = start - timedelta(hours=5)
    change(run.lease, requested_at=since, hourly_cost=hourly_cost, outputs={})
    return run.lease


@pytest.mark.parametrize(
    ("limit", "hourly_cost", "reason"),
    [
        ({"monthly_vm_hours": 6}, None, "has used its 6 VM hours for this month"),
        ({"monthly_cost": 1.5}, 0.5, "has reached its cost limit of 1.5 for this month"),
        (
            {"monthly_cost": 99},
            None,
            "has a cost limit, but no --hourly-cost to count with",
        ),
    ],
)
def test_a_run_over_a_monthly_limit_says_why_it_waits(
    fleet, monkeypatch, limit, hourly_cost, reason
):
    lease = spend(fleet, monkeypatch, hourly_cost)
    change(fleet, **limit)
    run = queue(fleet)
    assert (run.state, run.progress) == ("queued", f"Waiting: the fleet cloud {reason}.")
    assert is_released(lease)
    lease.mark_destroyed()
    change(fleet, **dict.fromkeys(limit))
    assert admitted(run).state == "preparing"


def test_only_this_month_counts(fleet, monkeypatch):
    spend(fleet, monkeypatch, 0.5)
    change(fleet, monthly_vm_hours=6.1, monthly_cost=1.6)
    assert vars(usage_this_month(fleet)) == {"vm_hours": 6, "cost": 1.5}
    assert queue(fleet).state == "preparing"


def test_a_run_pays_for_the_time_that_it_held_the_lease(fleet, monkeypatch):
    change(fleet, hourly_cost=4, generators=2)
    run = queue(fleet)
    run.lease.request()
    start = run.lease.requested_at
    monkeypatch.setattr(timezone, "now", lambda: start + timedelta(minutes=30))
    assert run.spent() == (1.5, 2)
    cancel(run)
    monkeypatch.setattr(timezone, "now", lambda: start + timedelta(hours=2))
    assert admitted(run).spent() == (1.5, 2)


def test_a_cancelled_run_takes_no_lease_and_frees_its_place(fleet):
    holding, waiting = queue(fleet), queue(fleet)
    assert cancel(waiting)
    assert cancel(holding)
    assert is_released(holding.lease)
    holding.lease.mark_destroyed()
    assert (admitted(waiting).state, admitted(waiting).lease) == ("cancelled", None)


def test_a_retried_confirmation_is_still_one(fleet):
    parent = finish(queue(fleet))
    given = {"kind": RunKind.CONFIRMATION, "parent": parent, "plan": {"scenarios": {}}}
    again = retry(queue(fleet, cause=RunCause.FOLLOW_UP, **given))
    assert {name: getattr(again, name) for name in given} == given
