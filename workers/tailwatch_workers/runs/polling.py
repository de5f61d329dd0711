"""A project's step: queue its new commits, and its check for creep when that is due."""

from datetime import timedelta

from django.conf import settings
from django.utils import timezone

from tailwatch.git import GitError
from tailwatch.projects.models import Commit, CommitPolicy, Project
from tailwatch.runs.models import RunTrigger
from tailwatch.runs.queue import enqueue
from tailwatch.steps import Claim
from tailwatch_workers.runs.commits import History, fetch
from tailwatch_workers.runs.following import open_findings_before, recheck

# Older commits of a larger push are covered by the first comparison, and by bisection.
MAX_COMMITS_PER_PUSH = 20


def poll_project(claim: Claim[Project]) -> None:
    project = claim.row
    try:
        repository = fetch(project)
        tip = repository.resolve(f"refs/heads/{project.branch}")
        if project.tip is None or project.tip.sha != tip:
            _queue_new_commits(claim, History(project, repository))
        error = ""
    except GitError as failure:
        error = str(failure)
    with claim.writing():
        project.store(poll_error=error)
        _check_for_creep(project)
        project.wake(timedelta(seconds=settings.POLL_SECONDS))


def _queue_new_commits(claim: Claim[Project], history: History) -> None:
    project = claim.row
    if project.tip is None:
        new = history.branch[: project.history]
    else:
        most = MAX_COMMITS_PER_PUSH if project.commits == CommitPolicy.EVERY else 1
        new = history.commits_not_under(project.tip)[:most]
    commits = [history.commit(sha) for sha in reversed(new)]
    tip = history.commit(history.branch[0])
    with claim.writing():
        history.mark_branch()
        for commit in commits:
            if not project.runs.filter(trigger=RunTrigger.PUSH, head=commit).exists():
                enqueue(project, RunTrigger.PUSH, commit.sha, head=commit)
        project.store(tip=tip)


def _check_for_creep(project: Project) -> None:
    """Steps that are each too small to see add up against the pinned baseline."""
    now, hours = timezone.now(), project.baseline_check_hours
    if not hours or now < (project.baseline_checked_at or project.created_at) + timedelta(
        hours=hours
    ):
        return
    measured = Commit.objects.filter(project=project, measured=True, on_branch=True)
    newest, baseline = measured.order_by("depth").last(), project.baseline
    if baseline is None or not baseline.on_branch:
        baseline = measured.order_by("depth").first()
    if newest is None or baseline is None or newest.depth <= baseline.depth:
        return
    project.store(baseline=baseline, baseline_checked_at=now)
    if not project.runs.filter(trigger=RunTrigger.BASELINE, base=baseline, head=newest).exists():
        enqueue(project, RunTrigger.BASELINE, newest.sha, base=baseline, head=newest)
        # A fix can creep in too.
        for finding in open_findings_before(newest):
            recheck(finding, newest, parent=None)
