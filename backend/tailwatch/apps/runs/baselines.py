"""Commits that have not passed, and so are not the base of later runs."""

from django.db.models import Q

from tailwatch.apps.projects.models import Commit
from tailwatch.apps.runs.models import Run, RunCause, RunKind, RunState

ALONG_THE_BRANCH = (RunCause.PUSH, RunCause.SCHEDULE, RunCause.MANUAL, RunCause.BACKFILL)


def commits_in_doubt(run: Run) -> set[int]:
    """The ids of the commits that `run` may not choose as its base.

    A trigger goes by its own runs, since another may watch other scenarios. A run that somebody
    requested can clear a commit for every trigger whose scenarios it covers.
    """
    runs = run.project.runs.filter(
        cause__in=ALONG_THE_BRANCH, kind=RunKind.COMPARISON, branch=run.branch, base_ref=""
    )
    if run.trigger:
        covers = Q(scenarios=[]) | Q(scenarios=run.scenarios)
        requested = covers & Q(cause=RunCause.MANUAL, head_in_doubt=False)
        runs = runs.filter(Q(trigger=run.trigger) | requested)
    since = runs.filter(head_in_doubt=True).order_by("id").values("id")[:1]
    later = runs.filter(id__gte=since).exclude(state__in=(RunState.FAILED, RunState.CANCELLED))
    doubted_by: dict[int, int | None] = {}
    for base, head, trigger, in_doubt, state in later.order_by("id").values_list(
        "base", "head", "trigger", "head_in_doubt", "state"
    ):
        # On a parallel lease, a run may have taken its base before that came into doubt.
        if in_doubt or (base in doubted_by and doubted_by[base] == trigger):
            doubted_by[head] = trigger
        elif state == RunState.FINISHED and base not in doubted_by:
            doubted_by.pop(head, None)
    return set(doubted_by)


def lift_doubts(commit: Commit, branch: str = "") -> None:
    """A person has approved the branch up to `commit`, so later runs may use it as their base."""
    runs = Run.objects.filter(project=commit.project_id, branch=branch, head_in_doubt=True)
    runs.filter(head__depth__lte=commit.depth).update(head_in_doubt=False)
