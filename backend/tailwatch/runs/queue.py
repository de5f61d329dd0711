"""Putting runs in the queue, and letting them out as their fleet has room."""

from django.db import transaction

from tailwatch.fleets.models import Fleet, Lease, LeaseState
from tailwatch.projects.models import Project
from tailwatch.runs.models import Run, RunState, RunTrigger

# An alert waits on a follow-up, and a person on a manual run.
_PRIORITY = {
    RunTrigger.FOLLOW_UP: 2,
    RunTrigger.MANUAL: 1,
    RunTrigger.PUSH: 0,
    RunTrigger.BASELINE: 0,
}


def enqueue(project: Project, trigger: RunTrigger, ref: str, **fields: object) -> Run:
    run = project.runs.create(trigger=trigger, ref=ref, priority=_PRIORITY[trigger], **fields)
    transaction.on_commit(admit_runs)
    return run


def admit_runs() -> None:
    queued = Run.objects.filter(state=RunState.QUEUED)
    for fleet_id in set(queued.values_list("project__fleet", flat=True).distinct()):
        with transaction.atomic():
            # The lock makes counting leases and taking one a single act.
            fleet = Fleet.objects.select_for_update(no_key=True).get(id=fleet_id)
            room = fleet.max_leases - fleet.leases.exclude(state=LeaseState.DESTROYED).count()
            waiting = queued.filter(project__fleet=fleet).order_by("-priority", "id")
            for run in waiting[: max(0, room)]:
                run.store(state=RunState.PREPARING, lease=Lease.reserve(fleet, run.project_id))
                run.wake()
