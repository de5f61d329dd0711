"""Keeps a finding with its culprit and its fix when those are amended or rebased."""

from collections.abc import Sequence
from datetime import timedelta

from tailwatch.adapters.git.repository import Repository
from tailwatch.apps.findings.models import Finding, FindingState
from tailwatch.apps.projects.models import Commit, Project
from tailwatch.apps.runs.models import Comparison
from tailwatch.apps.triage.lifecycle import move_finding, update_finding
from tailwatch.core.results.comparison import Culprit
from tailwatch_workers.runs.commits import History

# A subject such as "Fix typo" comes up again in time.
AMENDED_WITHIN = timedelta(days=7)


def follow_copies(project: Project, history: History, branch: str, line: Sequence[str]) -> None:
    """`line` holds the commits that the branch has now, newest first. Call it in a transaction."""
    present = set(line)
    only_grew = not branch and project.tip is not None and project.tip.sha in present
    if only_grew or not line:
        return
    findings = project.findings.filter(branch=branch, on_branch=True)
    for finding in findings.select_related("commit", "last_good", "fixed_by"):
        culprit, fix = finding.commit, finding.fixed_by
        if culprit.sha not in present and (copy := _copy_of(culprit, history, line)):
            _move_to(finding, copy, history, line)
        if fix and fix.sha not in present and (copy := _copy_of(fix, history, line)):
            note = f"The fix, {fix.short}, was rewritten as {copy.short}."
            update_finding(finding, note, fixed_by=copy)
    pinned = None if branch else project.baseline
    if pinned and pinned.sha not in present and (copy := _copy_of(pinned, history, line)):
        project.store(baseline=copy)


def _copy_of(commit: Commit, history: History, line: Sequence[str]) -> Commit | None:
    repository = history.repository
    if not repository.recover(commit.sha):
        return None
    copies = [history.commit(sha) for sha in repository.copies_of(commit.sha, line[0])]
    return min(
        copies,
        key=lambda copy: (copy.subject != commit.subject, abs(copy.depth - commit.depth)),
        default=None,
    )


def _move_to(finding: Finding, copy: Commit, history: History, line: Sequence[str]) -> None:
    oldest_first, width = line[::-1], finding.commit.depth - finding.last_good.depth
    good = history.commit(oldest_first[max(0, copy.depth - width)])
    candidates = oldest_first[good.depth + 1 : copy.depth + 1] if finding.culprit.candidates else []
    note = f"Its commit, {finding.commit.short}, was rewritten as {copy.short}."
    move_finding(finding, good, copy, candidates, note)


def adopt_lost_finding(culprit: Culprit, comparison: Comparison, repository: Repository) -> None:
    """Moves a finding whose commit left the branch to the culprit, if that replaced the commit."""
    keys, run, head = {metric.key for metric in culprit.metrics}, comparison.run, comparison.head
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
        update_finding(finding, note, commit=head, last_good=comparison.base, on_branch=True)
        return


def _looks_amended(old: Commit, new: Commit) -> bool:
    """The patches differ. If they were the same, `follow_copies` would have moved the finding."""
    is_alike = (old.subject, old.author_email) == (new.subject, new.author_email)
    return is_alike and abs(new.committed_at - old.committed_at) < AMENDED_WITHIN
