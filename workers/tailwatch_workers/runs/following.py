"""What follows from a finished run: a repeat on a new lease, a finding, or a finding's end."""

import math

from django.db.models import QuerySet

from tailwatch.findings.models import Finding, FindingState
from tailwatch.findings.recording import close_finding, follow_merge, record_finding
from tailwatch.git import Repository
from tailwatch.projects.models import Commit
from tailwatch.results.comparison import BisectionResult, ComparisonResult, Culprit, MetricChange
from tailwatch.runs.models import ComparisonPurpose, Run, RunCause, RunKind, RunState
from tailwatch.runs.queue import enqueue, enqueue_follow_up, retry
from tailwatch.series.renaming import present_name
from tailwatch.stats.verdict import Verdict
from tailwatch_workers.measuring.plan import Plan
from tailwatch_workers.runs.agenda import comparison_behind, investigation_of, only_profiles
from tailwatch_workers.runs.commits import History
from tailwatch_workers.runs.repeats import queue_repeat
from tailwatch_workers.runs.two_fleets import go_on_to_second_fleet
from tailwatch_workers.runs.unpaired import follow_up_unpaired, is_unpaired

ALREADY_BROKEN = "The limit was already broken before this commit, so no one commit is to blame."
SUSPECT_PROBE = "A step of a bisection found these commits suspect, and could not decide."
MAX_BROKEN_BASES = 3

_CHOOSE_THEIR_BASE = (RunCause.PUSH, RunCause.SCHEDULE, RunCause.BACKFILL)
_PASSING = (Verdict.UNCHANGED, Verdict.IMPROVED)


def follow_up(run: Run, repository: Repository | None) -> None:
    base, head, result = run.base, run.head, ComparisonResult.model_validate(run.result)
    if run.second_fleet_id:
        go_on_to_second_fleet(run)
    if is_unpaired(run) and (news := follow_up_unpaired(run, repository)):
        queue_repeat(run, RunKind.CONFIRMATION, news)
    if base is None or head is None or repository is None or only_profiles(run):
        return
    if result.failed_commit == base.sha and run.cause in _CHOOSE_THEIR_BASE:
        _try_another_base(run, base)
    elif run.pull_request_id:
        if run.cause == RunCause.PULL_REQUEST and result.regressions:
            queue_repeat(run, RunKind.CONFIRMATION, result.regressions)
    elif run.off_branch:
        return
    elif not _is_along_its_branch(run, base, head, repository):
        # Another CI system may gate on it, which needs the same certainty as a pull request.
        if run.cause == RunCause.MANUAL and result.regressions and not run.is_experiment:
            queue_repeat(run, RunKind.CONFIRMATION, result.regressions, off_branch=True)
    elif run.investigates:
        outcome = investigation_of(run, repository)
        assert isinstance(outcome, BisectionResult)
        limits = _unblamed_limits(run, result, outcome, head)
        _record_culprits(run, outcome.culprits + limits, repository)
        _record_suspect_probes(run, outcome.culprits, repository)
    elif run.finding:
        if _is_fixed(run.finding, result, head):
            close_finding(run.finding, head)
    else:
        _repeat_regressions(run, result, base, head)
        _recheck_improvements(run, result, head, repository.reverted_between(base.sha, head.sha))


def _try_another_base(run: Run, base: Commit) -> None:
    tries = run.project.runs.filter(head=run.head, cause=run.cause, state=RunState.FAILED)
    if not base.measured and tries.count() < MAX_BROKEN_BASES:
        retry(run).store(base=None)


def _is_along_its_branch(run: Run, base: Commit, head: Commit, repository: Repository) -> bool:
    """Only then are there findings: a trial of some other commit alerts nobody."""
    if run.branch:
        line = History(run.project, repository).line_of(run.branch)
        return base.sha in line and head.sha in line and base.depth < head.depth
    return base.on_branch and head.on_branch and base.depth < head.depth


def findings_before(commit: Commit, branch: str = "") -> QuerySet[Finding]:
    findings = Finding.objects.filter(project=commit.project_id, branch=branch, on_branch=True)
    before = findings.filter(Finding.MEASURED, commit__depth__lt=commit.depth)
    return before.order_by("commit__depth")


def recheck(finding: Finding, head: Commit, parent: Run | None) -> None:
    """Compare `head` with the last commit before the finding, on the finding's own workload."""
    if finding.culprit.unpaired or finding.comparison is None:
        return
    plan = Plan.model_validate(finding.comparison.plan).narrowed_to(finding.culprit.metrics)
    fields = {
        "kind": RunKind.RECHECK,
        "base": finding.last_good,
        "head": head,
        "plan": plan.model_dump(mode="json"),
        "finding": finding,
        "fleet": finding.comparison.run.fleet,
    }
    if parent:
        enqueue_follow_up(parent, head.sha, **fields)
    else:
        enqueue(finding.project, RunCause.FOLLOW_UP, head.sha, **fields)


def _repeat_regressions(run: Run, result: ComparisonResult, base: Commit, head: Commit) -> None:
    reported = _reported_limits(run, head)
    news = [m for m in result.regressions if m.beyond_threshold or m.key not in reported]
    if news:
        neighbours = head.depth - base.depth == 1
        queue_repeat(run, RunKind.CONFIRMATION if neighbours else RunKind.BISECTION, news)


def _present_key(finding: Finding, metric: MetricChange) -> str:
    name = present_name(finding.project_id, metric.scenario, finding.commit.depth)
    return f"{name}/{metric.metric}"


def _reported_limits(run: Run, head: Commit) -> set[str]:
    """A broken limit stays broken at each later commit, which is no news."""
    findings = findings_before(head, run.branch).exclude(state=FindingState.FIXED)
    confirmed = (each for each in findings if not each.unconfirmed)
    broken = [(each, m) for each in confirmed for m in each.culprit.metrics if m.broke_limit]
    return {key for each, m in broken for key in (m.key, _present_key(each, m))}


def _unblamed_limits(
    run: Run, ends: ComparisonResult, outcome: BisectionResult, head: Commit
) -> list[Culprit]:
    known = _reported_limits(run, head) | {m.key for c in outcome.culprits for m in c.metrics}
    broken = [m for m in ends.regressions if m.broke_limit and m.key not in known]
    range_only = {"commit": outcome.bad, "last_good": outcome.good, "reason": ALREADY_BROKEN}
    return [Culprit(**range_only, candidates=[], metrics=broken)] if broken else []


def _record_culprits(run: Run, culprits: list[Culprit], repository: Repository) -> None:
    for culprit in culprits:
        comparison = comparison_behind(run, culprit)
        if known := _merged_away(run, culprit, repository):
            follow_merge(known, comparison)
        record_finding(culprit, comparison)


def _record_suspect_probes(run: Run, culprits: list[Culprit], repository: Repository) -> None:
    """A bisection searches on past a suspect step, which must not leave those commits as good."""
    explained = {sha for each in culprits for sha in each.candidates}
    probes = run.comparisons.filter(purpose=ComparisonPurpose.PROBE)
    doubts = []
    for probe in probes:
        assert probe.base is not None
        if metrics := [m for m in probe.outcome.metrics if m.suspect and _looks_worse(m)]:
            good, bad = probe.base.sha, probe.head.sha
            candidates = repository.path_between(good, bad)[1:]
            culprit = Culprit(commit=bad, last_good=good, candidates=candidates, metrics=metrics)
            culprit.unconfirmed, culprit.unconfirmed_reason = True, SUSPECT_PROBE
            doubts.append((culprit, probe))
    for culprit, probe in sorted(doubts, key=lambda doubt: len(doubt[0].candidates)):
        if explained.isdisjoint(culprit.candidates):
            explained.update(culprit.candidates)
            record_finding(culprit, probe)


def _looks_worse(metric: MetricChange) -> bool:
    """A metric with no interval is suspect even where its estimate is harmless."""
    return metric.change is None or metric.threshold is None or metric.would_regress(metric.change)


def _merged_away(run: Run, culprit: Culprit, repository: Repository) -> Finding | None:
    """A `git pull` that merges makes the branch's old tip a second parent. That is no news."""
    keys = {metric.key for metric in culprit.metrics}
    off = run.project.findings.filter(Finding.MEASURED, branch=run.branch, on_branch=False)
    for finding in off.exclude(state=FindingState.FIXED).order_by("id"):
        sha = finding.commit.sha
        if (
            keys & {metric.key for metric in finding.culprit.metrics}
            and repository.has(sha)
            and repository.is_ancestor(sha, culprit.commit)
            and not repository.is_ancestor(sha, culprit.last_good)
        ):
            return finding
    return None


def _recheck_improvements(
    run: Run, result: ComparisonResult, head: Commit, reverted: set[str]
) -> None:
    """The likeliest goes first, since each recheck allows for those closed before it."""
    now = {metric.key: metric for metric in result.metrics}
    suspects = []
    for finding in findings_before(head, run.branch).filter(Finding.UNRESOLVED):
        was = finding.culprit.metrics[0]
        metric = now.get(_present_key(finding, was)) or now.get(was.key)
        named = bool(reverted & set(finding.culprit.candidates))
        # The base is held before an unconfirmed finding, so its end shows as no change.
        spans = run.base is not None and run.base.depth <= finding.last_good.depth
        is_gone = finding.unconfirmed and spans and metric and metric.verdict in _PASSING
        # A fall to zero, as when a leak is mended, may have no interval.
        improved = metric and metric.verdict is Verdict.IMPROVED
        if named or is_gone or improved or (metric and metric.recovered_from(was)):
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
    has_size = now.change is not None and now.verdict is not Verdict.FAILED and not now.suspect
    if others and has_size and not was.broke_limit and _log_change(was):
        return (_log_change(now) - others) / _log_change(was) < 0.5
    return now.verdict in _PASSING


def _moved_by_others(finding: Finding, key: str, head: Commit) -> float:
    """What other findings that came or went since its last good commit add to a recheck."""
    since, total = finding.last_good.depth, 0.0
    others = finding.project.findings.filter(
        Finding.MEASURED, branch=finding.branch, on_branch=True
    )
    for other in others.exclude(id=finding.id).exclude(state=FindingState.FALSE):
        came = since < other.commit.depth <= head.depth
        went = other.fixed_by is not None and since < other.fixed_by.depth <= head.depth
        total += (came - went) * sum(_log_change(m) for m in other.culprit.metrics if m.key == key)
    return total


def _log_change(metric: MetricChange) -> float:
    return math.log1p(max(metric.change or 0, -0.999))
