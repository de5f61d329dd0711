"""Chooses the commit that a run compares with, where nobody named one."""

from django.db.models import Q

from tailwatch.apps.projects.models import Commit, Project
from tailwatch.apps.projects.public import public_error
from tailwatch.apps.runs.baselines import ALONG_THE_BRANCH, commits_in_doubt
from tailwatch.apps.runs.models import (
    Comparison,
    ComparisonPurpose,
    Run,
    RunCause,
    RunKind,
    RunState,
)
from tailwatch_workers.measuring.common.errors import CommitError
from tailwatch_workers.measuring.common.plan import MEASUREMENT_ROUNDS, Plan
from tailwatch_workers.measuring.common.sources import Sources
from tailwatch_workers.runs.artifacts import Arrivals
from tailwatch_workers.runs.commits import History

# CI often builds only the last commit of a push, and a spec may have been broken for a while.
MAX_STEPS_TO_A_BASE = 50
# Each costs a build.
MAX_BROKEN_BASES = 3

MEASURED_ALONE = (
    "No earlier commit could be built and started as a base, so head was measured alone."
)


def chooses_its_base(run: Run) -> bool:
    is_free = not (run.base_ref or run.is_experiment or run.pull_request_id)
    return is_free and run.cause in (*ALONG_THE_BRANCH, RunCause.TAG)


def choose_base(run: Run, history: History, sources: Sources, arrivals: Arrivals) -> Commit | None:
    assert run.head is not None
    broken = broken_commits(run.project)

    def can_run(sha: str) -> bool:
        try:
            return arrivals.has(sources.of(sha))
        except CommitError:
            return False

    nearest = _nearest(run, run.head, history, broken)
    if nearest is None or can_run(nearest.sha):
        return nearest
    earlier = history.repository.ancestry(nearest.sha)[1 : MAX_STEPS_TO_A_BASE + 1]
    working = (sha for sha in earlier if sha not in broken and can_run(sha))
    return next(map(history.commit, working), None)


def replace_base(run: Run, history: History, sources: Sources, arrivals: Arrivals) -> None:
    """Its base did not build or start. Without another that does, head is measured alone."""
    may_go_on = len(_failed_bases(run)) < MAX_BROKEN_BASES
    if may_go_on and (base := choose_base(run, history, sources, arrivals)):
        run.store(base=base)
        return
    alone = {"paired": False, "rounds": MEASUREMENT_ROUNDS}
    plan = Plan.model_validate(run.plan).model_copy(update=alone)
    run.store(base=None, kind=RunKind.MEASUREMENT, plan=plan.model_dump(mode="json"))


def base_warnings(run: Run) -> list[str]:
    """Why it was not compared with the commit that one would expect."""
    errors = (public_error(each.outcome.error or "") for each in _failed_bases(run))
    warnings = [f"A base was set aside. {error.splitlines()[0]}" for error in errors]
    has_past = run.head and run.head.depth and not run.project.is_service
    is_alone = not run.base and chooses_its_base(run) and not Plan.model_validate(run.plan).soaks
    return [*warnings, MEASURED_ALONE] if has_past and is_alone else warnings


def broken_commits(project: Project) -> set[str]:
    failed = project.runs.filter(state=RunState.FAILED)
    aside = Comparison.objects.filter(run__project=project, purpose=ComparisonPurpose.SET_ASIDE)
    field = "result__failed_commit"
    return {*failed.values_list(field, flat=True), *aside.values_list(field, flat=True)}


def _failed_bases(run: Run) -> list[Comparison]:
    aside = run.comparisons.filter(purpose=ComparisonPurpose.SET_ASIDE, result__isnull=False)
    return [each for each in aside if each.outcome.failed_commit]


def _nearest(run: Run, head: Commit, history: History, broken: set[str]) -> Commit | None:
    """Each trigger goes on from its own last result, since another may watch other scenarios."""
    ancestors = history.repository.ancestry(head.sha)[1:]
    line = set(ancestors)
    ruled_out = commits_in_doubt(run) | {each.base_id or 0 for each in _failed_bases(run)}

    def first(condition: Q, order: str) -> Commit | None:
        commits = Commit.objects.filter(condition, project=run.project, depth__lt=head.depth)
        passed = commits.exclude(id__in=ruled_out).order_by(order)
        earlier = (each for each in passed.iterator() if each.sha in line)
        return next((each for each in earlier if each.measured or each.sha not in broken), None)

    found = None
    if run.trigger:
        own = run.trigger.runs.filter(branch=run.branch)
        # One still under way counts, or runs on parallel leases would all share one base.
        lost = Q(state=RunState.FAILED, changed_work=False) | Q(state=RunState.CANCELLED)
        covering = own.exclude(lost).values("head")
        starts = own.values_list("since", "head__sha").exclude(since=None)
        found = first(Q(id__in=covering), "-depth") or first(
            Q(id__in=[since for since, sha in starts if sha in line or sha == head.sha]), "depth"
        )
    elif run.since:
        found = first(Q(id=run.since.id) | Q(measured=True, depth__lt=run.since.depth), "-depth")
    found = found or first(Q(measured=True), "-depth")
    nearest = next((sha for sha in ancestors if sha not in broken), None)
    return found or (history.commit(nearest) if nearest else None)
