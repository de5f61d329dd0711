"""Putting runs in the queue, and taking them out."""

from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from tailwatch.projects.models import Project
from tailwatch.runs.admission import admit_runs
from tailwatch.runs.models import Run, RunState, RunTrigger
from tailwatch.steps import WATCH_EVERY

# An alert waits on a follow-up, and a person on a manual run.
_PRIORITY = {
    RunTrigger.FOLLOW_UP: 2,
    RunTrigger.MANUAL: 1,
    RunTrigger.PUSH: 0,
    RunTrigger.BASELINE: 0,
}
_REPEATED = ("kind", "base_ref", "head", "base", "parent", "finding")


def enqueue(project: Project, trigger: RunTrigger, ref: str, **fields: object) -> Run:
    run = project.runs.create(trigger=trigger, ref=ref, priority=_PRIORITY[trigger], **fields)
    transaction.on_commit(admit_runs)
    return run


@transaction.atomic
def cancel(run: Run) -> bool:
    """False if it had already ended. It needs no worker, so it works when all are busy or dead."""
    if not run.lock(state__in=set(RunState) - set(Run.ENDED)):
        return False
    run.refresh_from_db()
    # Destroying the lease is what stops a build, which is made to outlive its worker.
    untouched = run.state != RunState.MEASURING
    run.revoke_claim()
    run.store(state=RunState.CANCELLED, progress="", ended_at=timezone.now())
    run.let_go(keep_warm=untouched, after=timedelta() if untouched else 2 * WATCH_EVERY)
    transaction.on_commit(admit_runs)
    return True


def retry(run: Run) -> Run:
    """A new run of the same commits. Only a follow-up keeps its plan, which it was given."""
    fields = {name: getattr(run, name) for name in _REPEATED}
    if run.trigger == RunTrigger.FOLLOW_UP:
        fields["plan"] = run.plan
    if run.base_ref and run.base:
        fields["base_ref"] = run.base.sha
    return enqueue(run.project, RunTrigger(run.trigger), run.ref, **fields)
