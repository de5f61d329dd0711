"""Settles what a run compares, before any machine is paid for."""

from tailwatch.projects.models import Commit
from tailwatch.runs.models import Run, RunKind
from tailwatch.steps import Claim
from tailwatch_workers.measuring.plan import Plan
from tailwatch_workers.measuring.sources import Sources
from tailwatch_workers.runs.commits import History, fetch, repository_with


def prepare(claim: Claim[Run]) -> None:
    """The base is chosen now, not when queued, so that it can be the run just before."""
    run, project = claim.row, claim.row.project
    repository = repository_with(project, run.head) if run.head else fetch(project)
    history = History(project, repository)
    head = run.head or history.commit(repository.resolve(run.ref))
    base: Commit | None
    if run.base_ref:
        base = history.commit(repository.resolve(run.base_ref))
    else:
        base = run.base or history.base_for(head)
    claim.store(head=head, base=base)
    if run.plan is None:
        scenarios = Sources.for_head(
            repository, head.sha, project.stored_spec()
        ).head_spec.scenarios
        plan = Plan(scenarios=scenarios) if base else Plan.measurement(scenarios)
        kind = RunKind.COMPARISON if base else RunKind.MEASUREMENT
        claim.store(kind=kind, plan=plan.model_dump(mode="json"))
