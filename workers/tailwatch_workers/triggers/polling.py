"""A project's step: see what its repository has become, and queue what that calls for."""

from datetime import timedelta
from functools import partial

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
from tailwatch_workers.triggers.schedules import (
    check_for_creep,
    queue_branches,
    queue_observation,
    queue_schedules,
)


def poll_project(claim: Claim[Project]) -> None:
    project, wait = claim.row, timedelta(seconds=settings.POLL_SECONDS)
    try:
        error = _poll_service(claim) if project.is_service else _poll_repository(claim)
        if soonest := project.triggers.aggregate(at=Min("next_at"))["at"]:
            wait = min(wait, soonest - timezone.now())
    except GitError as failure:
        error = str(failure)
    with claim.writing():
        project.refresh_from_db()
        failing_since = (project.poll_failing_since or timezone.now()) if error else None
        project.store(poll_error=error, poll_failing_since=failing_since)
        check_for_creep(project)
        check_for_stall(project)
        project.wake(wait)


def _poll_repository(claim: Claim[Project]) -> str:
    """Returns what is wrong with it."""
    project = claim.row
    history = History(project, fetch(project))
    refs = history.repository.refs()
    follow_refs(claim, history, refs)
    queue_schedules(claim, partial(queue_branches, history, refs))
    queue_backfills(claim, history)
    gone = f"refs/heads/{project.branch}" not in refs
    return f"the watched branch {project.branch} is gone" if gone else ""


def _poll_service(claim: Claim[Project]) -> str:
    queue_schedules(claim, queue_observation)
    return ""
