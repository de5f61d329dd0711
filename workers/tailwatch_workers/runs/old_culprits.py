"""Reports culprits. One among old commits is first looked for in the newest, as it may be fixed."""

from contextlib import suppress

from tailwatch.adapters.git.process import GitError
from tailwatch.adapters.git.repository import Repository
from tailwatch.apps.findings.models import Finding
from tailwatch.apps.projects.models import Commit
from tailwatch.apps.runs.baselines import ALONG_THE_BRANCH
from tailwatch.apps.runs.models import Comparison, Run, RunCause, RunKind, RunState
from tailwatch.apps.runs.queue import AFTER_BACKFILLS, enqueue_follow_up, retry
from tailwatch.apps.triage.lifecycle import break_silence, known_finding, record_finding
from tailwatch.core.results.comparison import ComparisonResult, Culprit
from tailwatch.core.verdict import Verdict
from tailwatch_workers.runs.agenda import comparison_behind
from tailwatch_workers.runs.bases import broken_commits
from tailwatch_workers.runs.commits import History, mirror_of
from tailwatch_workers.runs.rechecks import Fault, recheck_improvements, recheck_of

MAX_BROKEN_TIPS = 3
MAX_EARLIER_IMPROVEMENTS = 5

# Commits after theirs get runs of their own, which will notice a fix.
_AT_THE_TIP = (RunCause.PUSH, RunCause.SCHEDULE, RunCause.BASELINE)


def report_culprit(culprit: Culprit, comparison: Comparison) -> None:
    run = comparison.run
    first = run.parent if run.is_repeat and run.parent else run
    newest = _newest_after(first)
    if newest is None or known_finding(culprit, comparison):
        record_finding(culprit, comparison)
        return
    check = recheck_of(culprit, comparison, newest) | {"culprit": culprit.model_dump(mode="json")}
    if first.cause == RunCause.BACKFILL:
        # A backfill keeps what came and went, and its later runs find where that ended.
        finding = record_finding(culprit, comparison, silent=True)
        _recheck_earlier_improvements(finding)
        check |= {"finding": finding, "priority": AFTER_BACKFILLS}
    if not run.silent:
        enqueue_follow_up(run, newest.sha, **check)


def conclude_check(run: Run) -> None:
    """Call it once the check has ended. Only a regression that is surely gone goes untold."""
    result, repository = ComparisonResult.model_validate(run.result), mirror_of(run.project)
    culprit = Culprit.model_validate(run.culprit)
    commit = Commit.objects.get(project=run.project, sha=culprit.commit)
    with suppress(GitError):
        if result.failed_commit == result.head and _try_an_earlier_commit(run, commit, repository):
            return
    if run.finding:
        run.finding.refresh_from_db()
        break_silence(run.finding)
        return
    is_on_branch = commit.on_branch or run.branch
    if run.parent and is_on_branch and not Fault(run, culprit, commit).is_gone(repository):
        record_finding(culprit, comparison_behind(run.parent, culprit))


def _newest_after(run: Run) -> Commit | None:
    """The commit that stands for the branch as it is now, if it is later than the run's head."""
    assert run.head is not None
    project = run.project
    later = Commit.objects.filter(project=project, depth__gt=run.head.depth).order_by("depth")
    if run.branch:
        later = later.filter(
            sha__in=project.refs.filter(name=f"refs/heads/{run.branch}").values("sha")
        )
    else:
        later = later.filter(on_branch=True)
    return (later.filter(measured=True) if run.cause in _AT_THE_TIP else later).last()


def _try_an_earlier_commit(run: Run, culprit: Commit, repository: Repository) -> bool:
    assert run.head is not None
    tries = run.project.runs.filter(parent=run.parent, culprit=run.culprit)
    broken = broken_commits(run.project)
    later = repository.path_between(culprit.sha, run.head.sha)[1:-1]
    sha = next((each for each in reversed(later) if each not in broken), None)
    if sha is None or tries.count() > MAX_BROKEN_TIPS:
        return False
    retry(run).store(ref=sha, head=History(run.project, repository).commit(sha))
    return True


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
