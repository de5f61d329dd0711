"""One commit on two fleets. A run measures it on the first, and its follow-up on the second.

Two machines cannot take turns within a round, so nothing cancels out between them: unpaired.
"""

from collections.abc import Iterator, Sequence
from statistics import median

from django.db.models import Q

from tailwatch.apps.runs.models import Comparison, ComparisonPurpose, Run, RunKind, Trial
from tailwatch.apps.runs.queue import enqueue_follow_up
from tailwatch.core.metrics.definitions import MEMORY_GROWTH
from tailwatch.core.metrics.names import in_order, metric_named
from tailwatch.core.quantities import HOUR
from tailwatch.core.results.comparison import ComparisonResult, MetricChange
from tailwatch.core.results.rounds import Round
from tailwatch.core.results.sweeps import Contrast
from tailwatch.core.spec.scenario import Scenario
from tailwatch.core.stats.leaks import judge_growth
from tailwatch.core.stats.unpaired import judge_unpaired
from tailwatch.core.verdict import Verdict, overall
from tailwatch_workers.measuring.common.plan import Plan
from tailwatch_workers.measuring.comparison import standings
from tailwatch_workers.measuring.judge.scenario import Standing
from tailwatch_workers.measuring.judge.undecided import what_went_unseen
from tailwatch_workers.measuring.rounds.error_rates import MAX_EXTRA_ERRORS

# Enough for an interval among thousands of watched metrics.
TRIALS_ON_EACH = 12
UNPAIRED = (
    "Unpaired: each fleet was measured by itself, on one lease. The intervals cover the noise "
    "between trials, but not that between two leases of one fleet, or between hours of the day."
)
_FOR_SHARPER_RESULTS = (
    "Two fleets cannot be paired, so use a longer `duration` or a wider threshold."
)


def plan_for_fleets(scenarios: dict[str, Scenario]) -> Plan:
    return Plan.measurement(scenarios, TRIALS_ON_EACH).changed(budget=2 * HOUR)


def go_on_to_second_fleet(run: Run) -> None:
    assert run.head is not None
    if not ComparisonResult.model_validate(run.result).error:
        fields = {"head": run.head, "plan": run.plan, "fleet": run.second_fleet}
        enqueue_follow_up(run, run.head.sha, kind=RunKind.SECOND_FLEET, **fields)


def against_first_fleet(comparison: Comparison, rounds: Sequence[Round]) -> None:
    """Gives it the first fleet as its base: in its result, and in its rounds for the charts."""
    run, result = comparison.run, comparison.outcome
    if result.error or run.parent is None:
        return
    first = run.parent.comparisons.get(purpose=ComparisonPurpose.MAIN)
    plan = Plan.model_validate(comparison.plan)
    earlier = {each.name: each for each in standings(plan, [r.lean() for r in first.each_round()])}
    changes = [c for each in standings(plan, rounds) for c in _changes(earlier[each.name], each)]
    watched = {each.key: each for each in changes if each.threshold}
    watched |= {m.key: m for m in result.metrics if m.broke_limit or m.key not in watched}
    base, head = ((each.fleet or each.project.fleet).name for each in (run.parent, run))
    for before, after in zip(first.outcome.sweeps, result.sweeps, strict=True):
        for was, point in zip(before.points, after.points, strict=True):
            point.metrics["base"] = was.metrics["head"]
        for old, curve in zip(before.curves, after.curves, strict=True):
            curve.exponents["base"] = old.exponents.get("head", {})
    warnings = [f"On {base}, {each}" for each in first.outcome.warnings]
    warnings += [f"On {head}, {each}" for each in result.warnings]
    judged = {
        "base": result.head,
        "verdict": overall(each.verdict for each in watched.values()) if watched else None,
        "metrics": list(watched.values()),
        "unwatched": [each for each in changes if each.key not in watched and each.rounds],
        "contrast": Contrast(of="fleets", base=base, head=head),
        "warnings": [UNPAIRED, *warnings],
    }
    comparison.result = result.model_copy(update=judged).model_dump(mode="json")
    comparison.base = comparison.head
    _borrow_trials(first, comparison, plan)


def _changes(base: Standing, head: Standing) -> Iterator[MetricChange]:
    rules, case = head.scenario.watch, head.scenario.case
    names = in_order(name for each in head.rounds for name in each.trials["head"].metrics)
    watched = (rules.applied_to(names) if head.scenario.command else rules).rules()
    errors = _unequal_errors(base, head)
    for name in in_order([*names, *watched]):
        metric = metric_named(name)
        rule = metric.rule(watched[name].threshold if name in watched else None)
        about = {"scenario": head.name, "metric": name, "unit": metric.unit}
        asked = {"threshold": rule.threshold, "along": case.along if case else ""}
        before, after = _trials(base, name), _trials(head, name)
        outcome = {"verdict": Verdict.INCONCLUSIVE, "rounds": 0, "note": "A fleet did not give it."}
        if before and after:
            family = head.family_size if rule.watched else 1
            outcome = vars(judge_unpaired(before, after, rule, family_size=family))
        if name == MEMORY_GROWTH and base.memory and head.memory:
            outcome = vars(judge_growth(base.memory["head"], head.memory["head"], rule))
        if errors and rule.watched and "error" not in name:
            outcome |= {"verdict": Verdict.INCONCLUSIVE, "note": errors}
        change = MetricChange.model_validate(about | asked | outcome | {"pairing": "sequential"})
        if rule.watched and change.verdict is Verdict.INCONCLUSIVE:
            unseen = what_went_unseen(change, is_settled=bool(errors))
            change.note = f"{change.note} {unseen} {_FOR_SHARPER_RESULTS}".strip()
        yield change


def _unequal_errors(base: Standing, head: Standing) -> str:
    """Errors are usually quick, so they flatter the fleet that has more."""
    for rate in ("error_rate", "handshake_error_rate"):
        first, second = (median(_trials(each, rate) or [0]) for each in (base, head))
        if abs(first - second) > MAX_EXTRA_ERRORS:
            return f"{first:.1%} fail on the first fleet, and {second:.1%} on the second."
    return ""


def _trials(standing: Standing, metric: str) -> list[float]:
    trials = (each.trials["head"].metrics for each in standing.rounds)
    return [each[metric] for each in trials if metric in each]


def _borrow_trials(first: Comparison, second: Comparison, plan: Plan) -> None:
    for name in plan.scenarios:
        # A stored round that names no purpose is a timing round.
        is_timing = Q(details__purpose="timing") | ~Q(details__has_key="purpose")
        wanted = is_timing & Q(details__scenario=name)
        rounds = list(second.rounds.filter(wanted).order_by("number"))
        trials = Trial.objects.filter(round__in=first.rounds.filter(wanted))
        # A budget may have cut the first fleet short, and every round must have the same sides.
        if trials.count() >= len(rounds):
            for row, trial in zip(rounds, trials.order_by("round__number"), strict=False):
                trial.pk, trial.round, trial.side = None, row, "base"
                trial.save(force_insert=True)
