"""Settles what a run compares, before any machine is paid for."""

from django.db.models import Q

from tailwatch.errors import TailwatchError
from tailwatch.forges.kinds import client_for
from tailwatch.forges.models import Forge
from tailwatch.git import Repository
from tailwatch.projects.models import Commit
from tailwatch.runs.models import Run, RunKind, RunState
from tailwatch.spec.scenario import Scenario
from tailwatch.steps import Claim
from tailwatch_workers.measuring.plan import Plan
from tailwatch_workers.measuring.sources import Sources
from tailwatch_workers.runs.commits import History, fetch, repository_with


def repository_of(run: Run) -> Repository:
    if run.head is None:
        return fetch(run.project)
    forge = Forge.objects.filter(project=run.project).first() if run.from_fork else None
    pull = run.pull_request
    fork_ref = client_for(forge).head_ref(pull.number) if forge and pull else ""
    return repository_with(run.project, run.head, fork_ref)


def prepare(claim: Claim[Run]) -> None:
    """The base is chosen now, not when queued, so that it can be the run just before."""
    run = claim.row
    history = History(run.project, repository_of(run))
    head = run.head or _requested(history, run.ref)
    base = _requested(history, run.base_ref) if run.base_ref else run.base
    if base and run.merge_base:
        fork_point = history.repository.merge_base(base.sha, head.sha)
        # A commit that is on that branch already has its parent to answer to.
        if fork_point == head.sha:
            fork_point = history.repository.ancestry(head.sha)[:2][-1]
        base = history.commit(fork_point)
    base = base or _base_for(run, head, history)
    claim.store(head=head, base=base)
    if run.plan is None:
        # A fork must not choose the load, or how long it lasts.
        chooser = base if run.from_fork and base else head
        sources = Sources.for_head(history.repository, chooser.sha, run.project.stored_spec())
        scenarios = _chosen(run, sources.head_spec.scenarios)
        plan = Plan(scenarios=scenarios) if base else Plan.measurement(scenarios)
        plan = plan.changed(budget=run.budget_ns) if run.budget_ns else plan
        kind = RunKind.COMPARISON if base else RunKind.MEASUREMENT
        claim.store(kind=kind, plan=plan.model_dump(mode="json"))


def _requested(history: History, ref: str) -> Commit:
    sha = history.repository.resolve(ref)
    if history.repository.is_only_in_a_fork(sha):
        raise TailwatchError(f"{sha[:10]} is from a fork. It runs only through its pull request.")
    return history.commit(sha)


def _chosen(run: Run, scenarios: dict[str, Scenario]) -> dict[str, Scenario]:
    names = {each.formerly: name for name, each in scenarios.items()} | {n: n for n in scenarios}
    if unknown := [name for name in run.scenarios if name not in names]:
        raise TailwatchError(
            f"The spec has no scenario {unknown[0]!r}. It has: {', '.join(scenarios)}"
        )
    return {names[name]: scenarios[names[name]] for name in run.scenarios} or scenarios


def _base_for(run: Run, head: Commit, history: History) -> Commit | None:
    """Each trigger goes on from its own last result, since another may watch other scenarios."""
    ancestors = history.repository.ancestry(head.sha)[1:]
    failed = run.project.runs.filter(state=RunState.FAILED)
    line, broken = set(ancestors), set(failed.values_list("result__failed_commit", flat=True))

    def first(condition: Q, order: str) -> Commit | None:
        commits = Commit.objects.filter(condition, project=run.project, depth__lt=head.depth)
        earlier = (each for each in commits.order_by(order).iterator() if each.sha in line)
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
