"""Putting runs in the queue, and taking them out."""

from collections.abc import Collection
from datetime import timedelta
from typing import Any

from django.db import transaction
from django.db.models import QuerySet

from tailwatch.apps.common.steps import WATCH_EVERY
from tailwatch.apps.projects.models import Project
from tailwatch.apps.runs.admission import admit_runs
from tailwatch.apps.runs.confirmation import confirmation_of
from tailwatch.apps.runs.models import Run, RunCause, RunState

# A merge waits on a pull request, an alert on a follow-up, and a person on a manual run.
_PRIORITY = {
    RunCause.PULL_REQUEST: 3,
    RunCause.FOLLOW_UP: 2,
    RunCause.MANUAL: 1,
    RunCause.BACKFILL: -2,
}
AFTER_BACKFILLS = _PRIORITY[RunCause.BACKFILL] - 1
_INHERITED = ("fleet", "branch", "pull_request", "from_fork", "silent")
# A follow-up repeats its parent to the letter. A retry takes what has been mended since.
_PINNED = ("spec_commit", "spec_tree", "artifacts")
_REPEATED = (
    *_INHERITED,
    *("kind", "base_ref", "merge_base", "head", "base", "since", "parent", "finding", "culprit"),
    *("trigger", "scenarios", "budget_ns", "priority", "between", "second_fleet", "off_branch"),
)
_ACTIVE = set(RunState) - set(Run.ENDED)


def enqueue(project: Project, cause: RunCause, ref: str, **fields: Any) -> Run:
    fields.setdefault("priority", _PRIORITY.get(cause, 0))
    run = project.runs.create(cause=cause, ref=ref, **fields)
    transaction.on_commit(admit_runs)
    return run


def enqueue_follow_up(parent: Run, ref: str, **fields: Any) -> Run:
    """It goes just ahead of its parent's like, so that a backfill's never hold up a push."""
    inherited = {name: getattr(parent, name) for name in (*_INHERITED, *_PINNED)}
    if parent.cause in (RunCause.PULL_REQUEST, RunCause.BACKFILL):
        inherited["priority"] = parent.priority + 1
    return enqueue(parent.project, RunCause.FOLLOW_UP, ref, parent=parent, **inherited | fields)


@transaction.atomic
def cancel(run: Run, states: Collection[RunState] = _ACTIVE) -> bool:
    """False if it had already ended. It needs no worker, so it works when all are busy or dead."""
    if not run.lock(state__in=states):
        return False
    run.refresh_from_db()
    # Destroying the lease is what stops a build, which is made to outlive its worker.
    untouched = run.state != RunState.MEASURING
    run.revoke_claim()
    run.end(RunState.CANCELLED)
    if run.is_repeat and run.parent and run.base and (confirmation := confirmation_of(run)):
        run.parent.store(head_in_doubt=confirmation.result.suspect)
    run.let_go(keep_warm=untouched, after=timedelta() if untouched else 2 * WATCH_EVERY)
    transaction.on_commit(admit_runs)
    return True


def cancel_queued(runs: QuerySet[Run]) -> None:
    for run in runs.filter(state=RunState.QUEUED):
        cancel(run, [RunState.QUEUED])


def retry(run: Run) -> Run:
    """A new run of the same commits. Only a follow-up keeps its plan, which it was given."""
    fields = {name: getattr(run, name) for name in _REPEATED}
    if run.cause == RunCause.FOLLOW_UP:
        fields["plan"] = run.plan
    if run.project.is_service:
        fields["head"] = None
    if run.base_ref and run.base:
        fields |= {"base_ref": run.base.sha, "merge_base": False}
    again = enqueue(run.project, RunCause(run.cause), run.ref, **fields)
    again.tell_pull_request()
    return again
