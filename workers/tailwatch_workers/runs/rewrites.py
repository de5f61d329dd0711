"""Keeps a finding with its culprit and its fix when those are amended or rebased."""

from collections.abc import Sequence

from tailwatch.apps.findings.models import EntryKind, Finding
from tailwatch.apps.projects.models import Commit, Project
from tailwatch.apps.triage.lifecycle import move_finding
from tailwatch_workers.runs.commits import History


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
            finding.fixed_by = copy
            finding.save(update_fields=["fixed_by"])
            note = f"The fix, {fix.short}, was rewritten as {copy.short}."
            finding.history.create(kind=EntryKind.NOTE, value=note)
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
