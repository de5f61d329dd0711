"""One metric's judgement: by the typical round, and then by what that can miss."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from tailwatch.core.metrics.names import metric_named
from tailwatch.core.results.rounds import Round
from tailwatch.core.stats.compare import judge
from tailwatch.core.stats.rare_faults import RareFaults
from tailwatch.core.verdict import Judgement, Rule, Verdict

_ONLY_WITH_DISTURBANCES = (
    "This shows only with the requests that met other programs' work. Head may be causing that "
    "work, as in a database that is not one of its helpers."
)
_FROM_FEW_REQUESTS = "The slower side answered few requests in each trial, so the size is rough."
LARGE_FACTOR = 1.5

Starts = Sequence[Sequence[Round]]


def pairs(
    starts: Starts, metric: str, *, unfiltered: bool = False
) -> tuple[list[float], list[float], list[int]]:
    """Base's and head's values, and the number of their start, where both have one."""
    base, head, numbers = [], [], []
    for number, start in enumerate(starts):
        for before, after in ((each.trials["base"], each.trials["head"]) for each in start):
            if metric in before.metrics and metric in after.metrics:
                base.append(before.value(metric, unfiltered=unfiltered))
                head.append(after.value(metric, unfiltered=unfiltered))
                numbers.append(number)
    return base, head, numbers


def judge_metric(starts: Starts, metric: str, rule: Rule, family_size: int) -> Judgement:
    base, head, numbers = pairs(starts, metric)
    are_shared = any(start[0].rounds_in_start > 1 for start in starts)
    weigh = partial(
        judge,
        rule=rule,
        family_size=family_size if rule.watched else 1,
        starts=numbers if are_shared else None,
    )
    judgement = weigh(base, head)
    if not (rule.watched and base):
        return judgement
    if metric_named(metric).is_tail and judgement.verdict in (Verdict.UNCHANGED, Verdict.IMPROVED):
        # Work that head hands to a process outside the lease looks like a neighbour's.
        whole = weigh(*pairs(starts, metric, unfiltered=True)[:2])
        if whole.verdict is Verdict.REGRESSED:
            return replace(whole, note=_ONLY_WITH_DISTURBANCES)
    faults = rare_faults(starts, metric, rule)
    return faults.applied_to(judgement) if faults else judgement


def large_change_in_few_requests(
    starts: Starts, metric: str, rule: Rule, family_size: int
) -> Judgement | None:
    """For a percentile that most rounds lack, because one side is so slow that it answers little.

    A percentile of few requests errs low, and the slower side has the fewer. So this can understate
    a change but not invent one. None unless the change is large.
    """
    with_sparse = [[_with_sparse_metrics(each) for each in start] for start in starts]
    found = judge_metric(with_sparse, metric, rule, family_size)
    if 2 * found.rounds < sum(map(len, starts)) or found.change is None:
        return None
    is_large = not 1 / LARGE_FACTOR < 1 + found.change < LARGE_FACTOR
    if not is_large or found.verdict is Verdict.UNCHANGED:
        return None
    return replace(found, note=f"{found.note} {_FROM_FEW_REQUESTS}".strip())


def _with_sparse_metrics(measured: Round) -> Round:
    trials = {
        side: trial.model_copy(update={"metrics": trial.sparse | trial.metrics})
        for side, trial in measured.trials.items()
    }
    return measured.model_copy(update={"trials": trials})


def rare_faults(starts: Starts, metric: str, rule: Rule) -> RareFaults | None:
    """None for a metric that describes the usual request, which a rare fault does not move."""
    declared = metric_named(metric)
    if not (declared.is_tail or declared.counts_failures):
        return None
    base, head, numbers = pairs(starts, metric)
    return RareFaults.among(base, head, numbers, rule) if base else None
