"""What people decide about a finding. Each change goes into its history."""

from tailwatch.apps.accounts.models import User
from tailwatch.apps.alerts.routing import announce_fix
from tailwatch.apps.findings.models import EntryKind, Finding, FindingState
from tailwatch.apps.projects.models import Commit
from tailwatch.apps.runs.baselines import lift_doubts
from tailwatch.apps.triage.lifecycle import update_finding
from tailwatch.core.errors import TailwatchError


def set_state(finding: Finding, user: User, state: FindingState) -> None:
    if state == finding.state:
        return
    project, watched = finding.project, finding.on_branch and not finding.branch
    _change_state(finding, state, project.tip if watched else None)
    finding.history.create(user=user, kind=EntryKind.STATE, value=state)
    if state == FindingState.FIXED:
        announce_fix(finding)
    if finding.unconfirmed and finding.on_branch and state not in Finding.UNRESOLVED_STATES:
        lift_doubts(finding.commit, finding.branch)
    baseline = project.baseline
    passed = baseline is not None and baseline.on_branch and baseline.depth >= finding.commit.depth
    if state == FindingState.ACCEPTED and watched and not passed and not finding.source_id:
        project.store(baseline=finding.commit)
        note = f"The baseline moved to {finding.commit.short}."
        finding.history.create(kind=EntryKind.NOTE, value=note)


def _change_state(finding: Finding, state: FindingState, tip: Commit | None) -> None:
    """Going back to `fixed` before the next push undoes a reopening, and so keeps the fix."""
    ref = finding.project.refs.filter(name=f"refs/heads/{finding.branch}").first()
    newest = tip or ref
    newest_sha = newest.sha if newest else ""
    if finding.state == FindingState.FIXED:
        finding.former_fix, finding.former_tip = finding.fixed_by, newest_sha
    elif state == FindingState.FIXED and finding.former_tip != newest_sha:
        finding.former_fix = None
    # Later rechecks must know from which commit on it no longer counts.
    finding.fixed_by = (finding.former_fix or tip) if state == FindingState.FIXED else None
    finding.state = state
    finding.save(update_fields=["state", "fixed_by", "former_fix", "former_tip"])


def assign(finding: Finding, user: User, username: str) -> None:
    """An empty name takes the assignee away."""
    assignee = User.objects.filter(username=username, is_active=True).first()
    member = assignee and (
        assignee.is_superuser or finding.project.memberships.filter(user=assignee).exists()
    )
    if username and not member:
        raise TailwatchError(f"{username!r} has no role in {finding.project.name}.")
    if assignee != finding.assignee:
        update_finding(finding, assignee=assignee)
        finding.history.create(user=user, kind=EntryKind.ASSIGNEE, value=username)


def set_link(finding: Finding, user: User, link: str) -> None:
    if link != finding.link:
        update_finding(finding, link=link)
        finding.history.create(user=user, kind=EntryKind.LINK, value=link)
