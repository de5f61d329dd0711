"""Opening and closing findings. Call these in a transaction: their deliveries are rows in it."""

from collections.abc import Container, Sequence

from tailwatch.apps.alerts.routing import announce_confirmation, announce_finding, announce_fix
from tailwatch.apps.findings.models import EntryKind, Finding, FindingState
from tailwatch.apps.projects.models import Commit, Project
from tailwatch.apps.runs.models import Comparison, RunCause
from tailwatch.core.results.comparison import Culprit


def update_finding(finding: Finding, note: str = "", **fields: object) -> None:
    """Saves only these fields, and adds the note to the finding's history."""
    for name, value in fields.items():
        setattr(finding, name, value)
    finding.save(update_fields=list(fields))
    if note:
        finding.history.create(kind=EntryKind.NOTE, value=note)


def record_finding(
    culprit: Culprit,
    comparison: Comparison,
    span: tuple[Commit, Commit] | None = None,
    *,
    silent: bool = False,
) -> Finding:
    """Opens a finding, or updates the one that has this culprit already, exactly or in a range.

    `span` is the last good commit and the first bad one, where they are not the comparison's.
    """
    (good, bad), run = span or (comparison.base, comparison.head), comparison.run
    assert good is not None
    project = Project.objects.select_for_update(no_key=True).get(id=bad.project_id)
    culprit = culprit.model_copy(update={"subject": bad.subject})
    known = known_finding(culprit, comparison, span)
    evidence = {"commit": bad, "last_good": good, "comparison": comparison}
    if known is None:
        finding = project.findings.create(
            **evidence,
            evidence=culprit.model_dump(mode="json"),
            branch=run.branch,
            silent=silent or run.silent,
        )
        finding.history.create(kind=EntryKind.STATE, value=FindingState.OPEN)
        announce_finding(finding)
        return finding

    if culprit.unconfirmed and not known.unconfirmed:
        return known
    confirms = known.unconfirmed and not culprit.unconfirmed
    if (known.last_good, known.commit) == (good, bad) and not confirms:
        culprit = culprit.together_with(known.culprit)
    if confirms or bad.depth - good.depth <= known.commit.depth - known.last_good.depth:
        note = f"Run {run.id} confirmed it." if confirms else ""
        update_finding(known, note, evidence=culprit.model_dump(mode="json"), **evidence)
    if confirms:
        announce_confirmation(known)
    if run.parent and run.parent.cause in (RunCause.PUSH, RunCause.SCHEDULE):
        unsilence(known)  # A silent backfill may have found it first.
    # It may now concern a channel that it did not before.
    announce_finding(known)
    return known


def unsilence(finding: Finding) -> None:
    if finding.silent and finding.state in Finding.UNRESOLVED_STATES:
        update_finding(finding, silent=False)
        announce_finding(finding)


def known_finding(
    culprit: Culprit, comparison: Comparison, span: tuple[Commit, Commit] | None = None
) -> Finding | None:
    (good, bad), run = span or (comparison.base, comparison.head), comparison.run
    assert good is not None
    findings = run.project.findings.filter(Finding.MEASURED, branch=run.branch)
    overlapping = findings.filter(
        on_branch=True, commit__depth__gt=good.depth, last_good__depth__lt=bad.depth
    ).order_by("id")
    # A range that reaches past a fix shows a regression that is there again.
    unfixed = list(overlapping.exclude(fixed_by__depth__lte=bad.depth))
    keys = {metric.key for metric in culprit.metrics}
    # Confirmed and unconfirmed evidence are of one regression only if they share a metric.
    for each in sorted(unfixed, key=lambda each: each.unconfirmed):
        shared = keys & {metric.key for metric in each.culprit.metrics}
        if each.unconfirmed == culprit.unconfirmed or shared:
            return each
    return None


def close_finding(finding: Finding, fixed_by: Commit) -> None:
    unresolved = Finding.objects.filter(Finding.UNRESOLVED, id=finding.id)
    if unresolved.update(state=FindingState.FIXED, fixed_by=fixed_by, former_fix=None):
        finding.state, finding.fixed_by = FindingState.FIXED, fixed_by
        finding.history.create(kind=EntryKind.STATE, value=FindingState.FIXED)
        announce_fix(finding)


def withdraw_finding(finding: Finding, reason: str) -> None:
    """Later evidence shows that its commit changed nothing."""
    update_finding(finding, reason, state=FindingState.FALSE, fixed_by=None)
    finding.history.create(kind=EntryKind.STATE, value=FindingState.FALSE)


def follow_rewrite(project: Project, branch: str, line: Container[str]) -> None:
    """`line` holds the commits that the branch has now. A finding whose fix is gone reopens."""
    for finding in project.findings.filter(branch=branch).select_related("commit", "fixed_by"):
        present = finding.commit.sha in line
        if present != finding.on_branch:
            note = "Its commit is back on the branch." if present else "Its commit left the branch."
            update_finding(finding, note, on_branch=present)
        if present and finding.fixed_by and finding.fixed_by.sha not in line:
            _reopen(finding, finding.fixed_by)


def _reopen(finding: Finding, lost_fix: Commit) -> None:
    closings = finding.history.filter(kind=EntryKind.STATE, value=FindingState.FIXED)
    # After an undone reopening, the fix is that of an earlier closing.
    deciding = closings if finding.former_fix_id else closings.order_by("-id")[:1]
    if deciding and all(each.user_id for each in deciding):
        return  # A person closed it, so losing the commit does not reopen it.
    note, relapses = f"The fix, {lost_fix.short}, left the branch.", finding.relapses + 1
    update_finding(finding, note, state=FindingState.OPEN, fixed_by=None, relapses=relapses)
    finding.history.create(kind=EntryKind.STATE, value=FindingState.OPEN)
    announce_finding(finding)


def move_finding(
    finding: Finding, good: Commit, bad: Commit, candidates: Sequence[str], note: str
) -> None:
    """It names other commits from now on, and keeps its state, its history and its deliveries."""
    place = {"commit": bad.sha, "subject": bad.subject, "last_good": good.sha}
    evidence = finding.evidence | place | {"candidates": list(candidates)}
    update_finding(finding, note, commit=bad, last_good=good, on_branch=True, evidence=evidence)
