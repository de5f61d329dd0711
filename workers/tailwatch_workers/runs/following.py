"""What follows from a finished run: a repeat on a new lease, a finding, or a finding's end."""

import math

from django.db.models import QuerySet

from tailwatch.findings.models import Finding, FindingState
from tailwatch.findings.recording import close_finding, record_finding
from tailwatch.git import Repository
from tailwatch.projects.models import Commit
from tailwatch.results.comparison import BisectionResult, ComparisonResult, Culprit, MetricChange
from tailwatch.runs.models import ComparisonPurpose, Run, RunKind, RunTrigger
from tailwatch.runs.queue import enqueue
from tailwatch.stats.verdict import Verdict
from tailwatch_workers.measuring.plan import Plan
from tailwatch_workers.runs.agenda import INVESTIGATIONS, investigation_of

ALREADY_BROKEN = "The limit was already broken before this commit, so no one commit is to blame."


def follow_up(run: Run, repository: Repository) -> None:
    """Only the watched branch gives findings: a trial of some other commit alerts nobody."""
    base, head, result = run.base, run.head, ComparisonResult.model_validate(run.result)
    if not (base and head and base.on_branch and head.on_branch and base.depth < head.depth):
        return
    if run.kind in INVESTIGATIONS:
        outcome = investigation_of(run, repository)
        assert isinstance(outcome, BisectionResult)
        _record_culprits(run, outcome.culprits + _unblamed_limits(result, outcome, head))
    elif run.finding:
        if _is_fixed(run.finding, result, head):
            close_finding(run.finding, head)
    else:
        _repeat_regressions(run, result, base, head)
        _recheck_improvements(run, result, head, repository.reverted_between(base.sha, head.sha))


def open_findings_before(commit: Commit) -> QuerySet[Finding]:
    return Finding.objects.filter(
        project=commit.project_id,
        state=FindingState.OPEN,
        commit__on_branch=True,
        commit__depth__lt=commit.depth,
    ).order_by("commit__depth")


def recheck(finding: Finding, head: Commit, parent: Run | None) -> None:
    """Compare `head` with the last commit before the finding, on the finding's own workload."""
    plan = Plan.model_validate(finding.comparison.plan).narrowed_to(finding.culprit.metrics)
    enqueue(
        finding.project,
        RunTrigger.FOLLOW_UP,
        head.sha,
        kind=RunKind.RECHECK,
        base=finding.last_good,
        head=head,
        plan=plan.model_dump(mode="json"),
        finding=finding,
        parent=parent,
    )


def _repeat_regressions(run: Run, result: ComparisonResult, base: Commit, head: Commit) -> None:
    reported = _reported_limits(head)
    news = [m for m in result.regressions if m.beyond_threshold or m.key not in reported]
    if news:
        enqueue(
            run.project,
            RunTrigger.FOLLOW_UP,
            head.sha,
            kind=RunKind.CONFIRMATION if head.depth - base.depth == 1 else RunKind.BISECTION,
            base=base,
            head=head,
            plan=Plan.model_validate(run.plan).narrowed_to(news).model_dump(mode="json"),
            parent=run,
        )


def _reported_limits(head: Commit) -> set[str]:
    """A broken limit stays broken at each later commit, which is no news."""
    findings = open_findings_before(head)
    return {m.key for finding in findings for m in finding.culprit.metrics if m.broke_limit}


def _unblamed_limits(
    ends: ComparisonResult, outcome: BisectionResult, head: Commit
) -> list[Culprit]:
    known = _reported_limits(head) | {m.key for each in outcome.culprits for m in each.metrics}
    broken = [m for m in ends.regressions if m.broke_limit and m.key not in known]
    range_only = {"commit": outcome.bad, "last_good": outcome.good, "reason": ALREADY_BROKEN}
    return [Culprit(**range_only, candidates=[], metrics=broken)] if broken else []


def _record_culprits(run: Run, culprits: list[Culprit]) -> None:
    direct = run.comparisons.filter(purpose__in=(ComparisonPurpose.MAIN, ComparisonPurpose.PROBE))
    for culprit in culprits:
        pair = direct.filter(base__sha=culprit.last_good, head__sha=culprit.commit)
        record_finding(culprit, pair.latest("id"))


def _recheck_improvements(
    run: Run, result: ComparisonResult, head: Commit, reverted: set[str]
) -> None:
    """The likeliest goes first, since each recheck allows for those closed before it."""
    now = {metric.key: metric for metric in result.metrics}
    suspects = []
    for finding in open_findings_before(head):
        was = finding.culprit.metrics[0]
        metric, named = now.get(was.key), bool(reverted & set(finding.culprit.candidates))
        if named or (metric and metric.recovered_from(was)):
            mismatch = abs(_log_change(was) + _log_change(metric)) if metric else 0
            suspects.append((not named, mismatch, finding.id, finding))
    for *_, finding in sorted(suspects):
        recheck(finding, head, parent=run)


def _is_fixed(finding: Finding, result: ComparisonResult, head: Commit) -> bool:
    now = {metric.key: metric for metric in result.metrics}
    return all(
        was.key in now and _is_undone(was, now[was.key], _moved_by_others(finding, was.key, head))
        for was in finding.culprit.metrics
    )


def _is_undone(was: MetricChange, now: MetricChange, others: float) -> bool:
    if others and not was.broke_limit and _log_change(was) and now.verdict is not Verdict.FAILED:
        return (_log_change(now) - others) / _log_change(was) < 0.5
    return now.verdict in (Verdict.UNCHANGED, Verdict.IMPROVED)


def _moved_by_others(finding: Finding, key: str, head: Commit) -> float:
    """What other findings that came or went since its last good commit add to a recheck."""
    since, total = finding.last_good.depth, 0.0
    for other in finding.project.findings.filter(commit__on_branch=True).exclude(id=finding.id):
        came = since < other.commit.depth <= head.depth
        went = other.fixed_by is not None and since < other.fixed_by.depth <= head.depth
        total += (came - went) * sum(_log_change(m) for m in other.culprit.metrics if m.key == key)
    return total


def _log_change(metric: MetricChange) -> float:
    return math.log1p(max(metric.change or 0, -0.999))
