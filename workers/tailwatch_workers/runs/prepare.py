"""Settles what a run compares, before any machine is paid for."""

import math
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta

from tailwatch.adapters.git.repository import Repository
from tailwatch.apps.common.steps import Claim
from tailwatch.apps.forges.kinds import client_for
from tailwatch.apps.forges.models import Forge
from tailwatch.apps.projects.models import Commit
from tailwatch.apps.runs.models import Run, RunKind
from tailwatch.core.errors import TailwatchError
from tailwatch.core.quantities import SECOND
from tailwatch.core.spec.model import Spec
from tailwatch.core.spec.scenario import Scenario
from tailwatch.core.spec.sweep_expansion import with_their_points, written_names
from tailwatch.core.units import format_duration
from tailwatch_workers.measuring.common.errors import CommitError
from tailwatch_workers.measuring.common.plan import Plan
from tailwatch_workers.measuring.common.sources import Sources
from tailwatch_workers.measuring.common.variants import plan_between
from tailwatch_workers.measuring.load.input_files import with_replays_pinned
from tailwatch_workers.runs.artifacts import Arrivals
from tailwatch_workers.runs.bases import choose_base
from tailwatch_workers.runs.commits import History, fetch, new_observation, repository_with
from tailwatch_workers.runs.context import secrets_for
from tailwatch_workers.runs.specs import pin_spec, sources_of
from tailwatch_workers.runs.two_fleets import plan_for_fleets


def repository_of(run: Run) -> Repository | None:
    if run.project.is_service:
        return None
    if run.head is None:
        return fetch(run.project)
    forge = Forge.objects.filter(project=run.project).first() if run.from_fork else None
    pull = run.pull_request
    fork_ref = client_for(forge).head_ref(pull.number) if forge and pull else ""
    return repository_with(run.project, run.head, fork_ref)


def prepare(claim: Claim[Run], report: Callable[[str], None]) -> timedelta:
    """Returns how long its builds and soaks may take. It can be called again."""
    run, repository = claim.row, repository_of(claim.row)
    history = History(run.project, repository) if repository else None
    _resolve_commits(claim, history)
    if pin_spec(claim):
        report(f"Taking the spec from commit {run.spec_commit[:10]} of its own repository")
    sources = sources_of(run, repository)
    frozen = Plan.model_validate(run.plan) if run.plan else None
    scenarios = frozen.scenarios if frozen else _chosen(run, sources.leading)
    _require_means(run, sources.leading, scenarios)
    if any(each.soak for each in scenarios.values()):
        _require_fit_for_soaks(run, scenarios)
        claim.store(base=None)
        history = None
    if run.is_experiment:
        claim.store(base=run.head if run.between else None)
        history = None
    _await_sides(claim, sources, history if frozen is None or frozen.paired else None)
    if frozen is None:
        scenarios = with_replays_pinned(scenarios, sources)
        plan = _plan(run, scenarios)
        plan = plan.changed(budget=run.budget_ns) if run.budget_ns else plan
        plan.checks_noise = not (plan.soaks or sources.leading.target.is_remote)
        kind = RunKind.COMPARISON if run.base else RunKind.MEASUREMENT
        claim.store(kind=kind, plan=plan.model_dump(mode="json"))
    wait = sources.leading.longest_wait(_most_builds(run), scenarios.values())
    return timedelta(seconds=wait / SECOND)


def _plan(run: Run, scenarios: dict[str, Scenario]) -> Plan:
    if run.between:
        return plan_between(scenarios, run.between)
    if run.second_fleet_id:
        return plan_for_fleets(scenarios)
    return Plan(scenarios=scenarios) if run.base else Plan.measurement(scenarios)


def _resolve_commits(claim: Claim[Run], history: History | None) -> None:
    run = claim.row
    if history is None:
        with claim.writing():
            run.store(head=run.head or new_observation(run.project))
        return
    head = run.head or _requested(history, run.ref)
    base = _requested(history, run.base_ref) if run.base_ref else run.base
    if base and run.merge_base:
        fork_point = history.repository.merge_base(base.sha, head.sha)
        # A commit that is on that branch already has its parent to answer to.
        if fork_point == head.sha:
            fork_point = history.repository.ancestry(head.sha)[:2][-1]
        base = history.commit(fork_point)
    claim.store(head=head, base=base)


def _await_sides(claim: Claim[Run], sources: Sources, history: History | None) -> None:
    """With a `history`, a base is chosen. Only now, so that it can be the run just before."""
    run, arrivals = claim.row, Arrivals(claim, secrets_for(claim.row))
    assert run.head is not None
    arrivals.require(sources.of(run.head.sha))
    base = None
    # A base's broken spec is left for the comparison, which may then take another base.
    with suppress(CommitError):
        base = sources.of(run.base.sha) if run.base else None
    if base:
        arrivals.require(base)
    if history and not run.base:
        claim.store(base=choose_base(run, history, sources, arrivals))


def _requested(history: History, ref: str) -> Commit:
    sha = history.repository.resolve(ref)
    if history.repository.is_only_in_a_fork(sha):
        raise TailwatchError(f"{sha[:10]} is from a fork. It runs only through its pull request.")
    return history.commit(sha)


def _chosen(run: Run, spec: Spec) -> dict[str, Scenario]:
    scenarios = spec.scenarios
    names = {each.formerly: name for name, each in scenarios.items()}
    for name, each in scenarios.items():
        if each.case and each.formerly:
            names[each.formerly.removesuffix(name.removeprefix(each.case.sweep))] = each.case.sweep
    wanted = with_their_points((names.get(name, name) for name in run.scenarios), scenarios)
    if unknown := [name for name in wanted if name not in scenarios]:
        known = ", ".join(written_names(scenarios))
        raise TailwatchError(f"The spec has no scenario {unknown[0]!r}. It has: {known}")
    return {name: scenarios[name] for name in wanted} or spec.routine_scenarios


def _require_means(run: Run, spec: Spec, scenarios: dict[str, Scenario]) -> None:
    assert run.head is not None
    for scenario in scenarios.values() if spec.target.url else ():
        run.project.require_allowed(spec.target.url or "", scenario.peak_rate)
    try:
        secrets_for(run).require(spec.secrets_needed(scenarios.values()), run.head.sha)
    except CommitError as error:
        # The project lacks it, so the commit must not be remembered as broken.
        raise TailwatchError(f"{error.what[0].upper()}{error.what[1:]}.") from error


def _require_fit_for_soaks(run: Run, scenarios: dict[str, Scenario]) -> None:
    mixed = not all(each.soak for each in scenarios.values())
    has_base = run.base_ref or run.pull_request_id or run.is_experiment
    if has_base or (mixed and not run.project.is_service):
        raise TailwatchError("A soak has no baseline, so it needs a run of its own, with no base.")
    fleet, length = run.fleet or run.project.fleet, sum(s.soak or 0 for s in scenarios.values())
    if length >= (most := (fleet.lifetime_seconds + fleet.max_extension_seconds) * SECOND):
        raise TailwatchError(
            f"Soaking takes {format_duration(length)}, and a lease of {fleet.name} lasts at most "
            f"{format_duration(most)}. Raise the fleet's --max-extension."
        )


def _most_builds(run: Run) -> int:
    if run.kind != RunKind.BISECTION or not (run.base and run.head):
        return 2
    # Enough to find two culprits.
    return 2 + 2 * math.ceil(math.log2(max(2, run.head.depth - run.base.depth)))
