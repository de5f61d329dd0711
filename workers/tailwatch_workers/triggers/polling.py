"""A project's step: see what its repository has become, and queue what that calls for."""

from datetime import timedelta

from django.conf import settings
from django.db.models import Min
from django.utils import timezone

from tailwatch.alerts.stalls import check_for_stall
from tailwatch.git import GitError
from tailwatch.projects.models import Project
from tailwatch.steps import Claim
from tailwatch_workers.runs.commits import History, fetch
from tailwatch_workers.triggers.backfills import queue_backfills
from tailwatch_workers.triggers.pushes import follow_refs
from tailwatch_workers.triggers.schedules import check_for_creep, queue_schedules


def poll_project(claim: Claim[Project]) -> None:
    project, wait = claim.row, timedelta(seconds=settings.POLL_SECONDS)
    try:
        history = History(project, fetch(project))
        refs = history.repository.refs()
        follow_refs(claim, history, refs)
        queue_schedules(claim, history, refs)
        queue_backfills(claim, history)
        if soonest := project.triggers.aggregate(at=Min("next_at"))["at"]:
            wait = min(wait, soonest - timezone.now())
        gone = f"refs/heads/{project.branch}" not in refs
        error = f"the watched branch {project.branch} is gone" if gone else ""
    except GitError as failure:
        error = str(failure)
    with claim.writing():
        project.refresh_from_db()
        failing_since = (project.poll_failing_since or timezone.now()) if error else None
        project.store(poll_error=error, poll_failing_since=failing_since)
        check_for_creep(project)
        check_for_stall(project)
        project.wake(wait)
