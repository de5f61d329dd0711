"""Opening and closing findings. Call these in a transaction: their deliveries are rows in it."""

from tailwatch.alerts.models import Delivery, DeliveryEvent
from tailwatch.findings.models import Finding, FindingState
from tailwatch.projects.models import Commit, Project
from tailwatch.results.comparison import Culprit
from tailwatch.runs.models import Comparison


def record_finding(culprit: Culprit, comparison: Comparison) -> Finding:
    """A culprit that is known already, exactly or as a range, keeps its finding and is silent."""
    good, bad = comparison.base, comparison.head
    assert good is not None
    project = Project.objects.select_for_update(no_key=True).get(id=bad.project_id)
    culprit = culprit.model_copy(update={"subject": bad.subject})
    known = _same_finding(project, good, bad)
    evidence = {"commit": bad, "last_good": good, "comparison": comparison}
    if known is None:
        finding = project.findings.create(**evidence, evidence=culprit.model_dump(mode="json"))
        Delivery.fan_out(finding, DeliveryEvent.OPENED)
        return finding

    if (known.last_good, known.commit) == (good, bad):
        culprit = culprit.together_with(known.culprit)
    if bad.depth - good.depth <= known.commit.depth - known.last_good.depth:
        for name, value in evidence.items():
            setattr(known, name, value)
        known.evidence = culprit.model_dump(mode="json")
        known.save()
    return known


def _same_finding(project: Project, good: Commit, bad: Commit) -> Finding | None:
    overlapping = project.findings.filter(
        commit__on_branch=True, commit__depth__gt=good.depth, last_good__depth__lt=bad.depth
    ).order_by("id")
    # A range that reaches past a fix shows a regression that is there again.
    return overlapping.exclude(fixed_by__depth__lte=bad.depth).first()


def close_finding(finding: Finding, fixed_by: Commit) -> None:
    still_open = Finding.objects.filter(id=finding.id, state=FindingState.OPEN)
    if still_open.update(state=FindingState.FIXED, fixed_by=fixed_by):
        Delivery.fan_out(finding, DeliveryEvent.FIXED)
