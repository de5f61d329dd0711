"""What follows from a finished run: a repeat on a new lease, a finding, or a finding's end."""

from datetime import timedelta

from tailwatch.adapters.git.repository import Repository
from tailwatch.apps.findings.models import Finding, FindingState
from tailwatch.apps.projects.models import Commit
from tailwatch.apps.runs.models import Comparison, ComparisonPurpose, Run, RunCause, RunKind
from tailwatch.apps.series.renames import present_name
from tailwatch.apps.triage.lifecycle import follow_replacement
from tailwatch.core.results.comparison import (
    BisectionResult,
    ComparisonResult,
    Culprit,
    MetricChange,
)
from tailwatch_workers.runs.agenda import comparison_behind, investigation_of, only_profiles
from tailwatch_workers.runs.changed_work import announce_changed_work
from tailwatch_workers.runs.commits import History
from tailwatch_workers.runs.old_culprits import report_culprit
from tailwatch_workers.runs.rechecks import close_if_fixed, findings_before, recheck_improvements
from tailwatch_workers.runs.repeats import queue_repeat
from tailwatch_workers.runs.two_fleets import go_on_to_second_fleet
from tailwatch_workers.runs.unpaired import follow_up_unpaired, is_unpaired

ALREADY_BROKEN = "The limit was already broken before this commit, so no one commit is to blame."
SUSPECT_PROBE = "A step of a bisection found these commits suspect, and could not decide."
# A subject such as "Fix typo" comes up again in time.
AMENDED_WITHIN = timedelta(days=7)


def follow_up(run: Run, repository: Repository | None) -> None:
    base, head, result = run.base, run.head, ComparisonResult.model_validate(run.result)
    if run.second_fleet_id:
        go_on_to_second_fleet(run)
    if is_unpaired(run) and (news := follow_up_unpaired(run, repository)):
        queue_repeat(run, RunKind.CONFIRMATION, news)
    if base is None or head is None or repository is None or only_profiles(run):
        return
    announce_changed_work(run, repository)
    if run.pull_request_id:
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
        close_if_fixed(run, run.finding, repository)
    elif not run.culprit:
        _repeat_regressions(run, result, base, head)
        recheck_improvements(run, repository)


def _is_along_its_branch(run: Run, base: Commit, head: Commit, repository: Repository) -> bool:
    """Only then are there findings: a trial of some other commit alerts nobody."""
    if run.branch:
        line = History(run.project, repository).line_of(run.branch)
        return base.sha in line and head.sha in line and base.depth < head.depth
    return base.on_branch and head.on_branch and base.depth < head.depth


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
        _adopt_lost_finding(run, culprit, comparison, repository)
        report_culprit(culprit, comparison)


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
            report_culprit(culprit, probe)


def _looks_worse(metric: MetricChange) -> bool:
    """A metric with no interval is suspect even where its estimate is harmless."""
    return metric.change is None or metric.threshold is None or metric.would_regress(metric.change)


def _adopt_lost_finding(
    run: Run, culprit: Culprit, comparison: Comparison, repository: Repository
) -> None:
    """A culprit is no news if it is another form of one that has left the branch."""
    keys, head = {metric.key for metric in culprit.metrics}, comparison.head
    off = run.project.findings.filter(Finding.MEASURED, branch=run.branch, on_branch=False)
    for finding in off.exclude(state=FindingState.FIXED).order_by("id"):
        old = finding.commit
        if keys.isdisjoint(metric.key for metric in finding.culprit.metrics):
            continue
        # A `git pull` that merges makes the branch's old tip a second parent.
        if (
            repository.has(old.sha)
            and repository.is_ancestor(old.sha, culprit.commit)
            and not repository.is_ancestor(old.sha, culprit.last_good)
        ):
            note = f"Its commit, {old.short}, is now within the merge {head.short}."
        elif _looks_amended(old, head):
            note = f"Its commit, {old.short}, was rewritten as {head.short}."
        else:
            continue
        follow_replacement(finding, comparison, note)
        return


def _looks_amended(old: Commit, new: Commit) -> bool:
    """Its patch differs, or the finding would have followed it at the push."""
    is_alike = (old.subject, old.author_email) == (new.subject, new.author_email)
    return is_alike and abs(new.committed_at - old.committed_at) < AMENDED_WITHIN
