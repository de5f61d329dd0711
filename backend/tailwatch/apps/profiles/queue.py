"""Queues a run that does nothing but profile the commits of a comparison."""

from collections.abc import Sequence

from django.db import transaction

from tailwatch.apps.runs.models import Comparison, RunCause, RunKind
from tailwatch.apps.runs.queue import enqueue
from tailwatch.core.errors import TailwatchError
from tailwatch.core.spec.scenario import Scenario

_LIKE_THE_ORIGINAL = ("fleet", "branch", "spec_commit", "spec_tree", "artifacts")


def why_not_profiled(comparison: Comparison) -> str | None:
    if comparison.base_id is None:
        return "A profile compares two commits, and this measurement has only one."
    if comparison.run.is_experiment:
        return "A profile compares two commits, not two variants or fleets."
    if comparison.result is None:
        return "The comparison has not ended."
    if comparison.outcome.error:
        return "The comparison failed, so there is nothing to profile."
    if comparison.run.from_fork:
        return "A fork's code runs only through its pull request."
    if not _loaded_scenarios(comparison):
        return "No scenario sends requests or handshakes, so there is no cost per request."
    return None


@transaction.atomic
def request_profiles(comparison: Comparison, scenarios: Sequence[str]) -> None:
    """With no `scenarios`, those that regressed, or else all. A pending one is not queued twice."""
    if why := why_not_profiled(comparison):
        raise TailwatchError(why)
    possible = _loaded_scenarios(comparison)
    if unknown := [name for name in scenarios if name not in possible]:
        known = ", ".join(possible)
        raise TailwatchError(f"Cannot profile {unknown[0]!r}. The scenarios that can be: {known}")
    regressed = {metric.scenario for metric in comparison.outcome.regressions} & set(possible)
    Comparison.objects.select_for_update(no_key=True).get(id=comparison.id)
    pending = {row.scenario for row in comparison.profiles.defer("stacks") if row.is_pending}
    wanted = [n for n in possible if n in (scenarios or regressed or possible) and n not in pending]
    if not wanted:
        return
    original = comparison.run
    run = enqueue(
        original.project,
        RunCause.MANUAL,
        comparison.head.sha,
        kind=RunKind.RECHECK,
        base=comparison.base,
        head=comparison.head,
        plan=comparison.plan | {"scenarios": {n: comparison.plan["scenarios"][n] for n in wanted}},
        **{name: getattr(original, name) for name in _LIKE_THE_ORIGINAL},
    )
    for name in wanted:
        comparison.profiles.create(scenario=name, run=run)


def _loaded_scenarios(comparison: Comparison) -> list[str]:
    scenarios = {n: Scenario.model_validate(e) for n, e in comparison.plan["scenarios"].items()}
    return [
        name
        for name, each in scenarios.items()
        if not each.curve and any(load.kind != "idle" for load in each.load)
    ]
