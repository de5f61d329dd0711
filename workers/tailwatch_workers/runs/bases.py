"""Chooses the commit that a run compares with, where nobody named one."""

from collections.abc import Callable

from django.db.models import Q

from tailwatch.projects.models import Commit
from tailwatch.runs.baselines import commits_in_doubt
from tailwatch.runs.models import Run, RunState
from tailwatch_workers.runs.commits import History

# CI often builds only the last commit of a push.
MAX_STEPS_TO_AN_ARTIFACT = 50


def choose_base(
    run: Run, head: Commit, history: History, can_run: Callable[[str], bool]
) -> Commit | None:
    nearest = _nearest(run, head, history)
    if nearest is None or can_run(nearest.sha):
        return nearest
    earlier = history.repository.ancestry(nearest.sha)[1 : MAX_STEPS_TO_AN_ARTIFACT + 1]
    return next((history.commit(sha) for sha in earlier if can_run(sha)), None)


def _nearest(run: Run, head: Commit, history: History) -> Commit | None:
    """Each trigger goes on from its own last result, since another may watch other scenarios."""
    ancestors = history.repository.ancestry(head.sha)[1:]
    failed = run.project.runs.filter(state=RunState.FAILED)
    line, broken = set(ancestors), set(failed.values_list("result__failed_commit", flat=True))
    in_doubt = commits_in_doubt(run)

    def first(condition: Q, order: str) -> Commit | None:
        commits = Commit.objects.filter(condition, project=run.project, depth__lt=head.depth)
        passed = commits.exclude(id__in=in_doubt).order_by(order)
        earlier = (each for each in passed.iterator() if each.sha in line)
        return next((each for each in earlier if each.measured or each.sha not in broken), None)

    found = None
    if run.trigger:
        own = run.trigger.runs.filter(branch=run.branch)
        # One still under way counts, or runs on parallel leases would all share one base.
        covering = own.exclude(state__in=(RunState.FAILED, RunState.CANCELLED)).values("head")
        starts = own.values_list("since", "head__sha").exclude(since=None)
        found = first(Q(id__in=covering), "-depth") or first(
            Q(id__in=[since for since, sha in starts if sha in line or sha == head.sha]), "depth"
        )
    elif run.since:
        found = first(Q(id=run.since.id) | Q(measured=True, depth__lt=run.since.depth), "-depth")
    found = found or first(Q(measured=True), "-depth")
    nearest = next((sha for sha in ancestors if sha not in broken), None)
    return found or (history.commit(nearest) if nearest else None)
