"""Reports culprits. An old one may have been fixed, so the newest commit is rechecked first."""

from contextlib import suppress

from tailwatch.adapters.git.process import GitError
from tailwatch.apps.findings.models import Finding
from tailwatch.apps.projects.models import Commit
from tailwatch.apps.runs.baselines import ALONG_THE_BRANCH
from tailwatch.apps.runs.models import (
    Comparison,
    ComparisonPurpose,
    Run,
    RunCause,
    RunKind,
    RunState,
)
from tailwatch.apps.runs.queue import AFTER_BACKFILLS, submit
from tailwatch.apps.triage.lifecycle import known_finding, record_finding
from tailwatch.core.results.comparison import Culprit
from tailwatch.core.verdict import Verdict
from tailwatch_workers.runs.commits import mirror_of
from tailwatch_workers.runs.rechecks import new_recheck, recheck_improvements

MAX_EARLIER_IMPROVEMENTS = 5

# With these causes, later commits get runs of their own, which will notice a fix.
_AT_THE_TIP = (RunCause.PUSH, RunCause.SCHEDULE, RunCause.BASELINE)


def comparison_behind(run: Run, culprit: Culprit) -> Comparison:
    direct = run.comparisons.filter(purpose__in=(ComparisonPurpose.MAIN, ComparisonPurpose.PROBE))
    return direct.filter(base__sha=culprit.last_good, head__sha=culprit.commit).latest("id")


def report_culprit(culprit: Culprit, comparison: Comparison) -> None:
    run = comparison.run
    first = run.parent if run.is_repeat and run.parent else run
    newest = _newest_after(first)
    if newest is None or known_finding(culprit, comparison):
        record_finding(culprit, comparison)
        return
    check = new_recheck(culprit, comparison, newest, parent=run)
    check.culprit = culprit.model_dump(mode="json")
    if first.cause == RunCause.BACKFILL:
        # A backfill also records regressions that were fixed since. Its later runs find the fix.
        check.finding = record_finding(culprit, comparison, silent=True)
        check.priority = AFTER_BACKFILLS
        _recheck_earlier_improvements(check.finding)
    if not run.silent:
        submit(check)


def _newest_after(run: Run) -> Commit | None:
    """The commit that stands for the branch as it is now, if it is later than the run's head."""
    project, depth = run.project, run.resolved_head.depth
    later = Commit.objects.filter(project=project, depth__gt=depth).order_by("depth")
    if run.branch:
        tip = project.refs.filter(name=f"refs/heads/{run.branch}").values("sha")
        later = later.filter(sha__in=tip)
    else:
        later = later.filter(on_branch=True)
    return (later.filter(measured=True) if run.cause in _AT_THE_TIP else later).last()


def _recheck_earlier_improvements(finding: Finding) -> None:
    """A backfill leaves out commits that were measured before, and the fix may be one of them."""
    was = finding.culprit.metrics[0]
    improved = {"scenario": was.scenario, "metric": was.metric, "verdict": Verdict.IMPROVED}
    runs = finding.project.runs.filter(
        cause__in=ALONG_THE_BRANCH,
        kind=RunKind.COMPARISON,
        state=RunState.FINISHED,
        branch=finding.branch,
        head__on_branch=True,
        base__depth__gte=finding.commit.depth,
        result__metrics__contains=[improved],
    )
    for run in runs.order_by("head__depth")[:MAX_EARLIER_IMPROVEMENTS]:
        with suppress(GitError):
            recheck_improvements(run, mirror_of(run.project), only=finding)
