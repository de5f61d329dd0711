"""What an alert says, in plain text that each channel escapes in its own way."""

from dataclasses import dataclass
from datetime import timedelta

from django.conf import settings

from tailwatch.alerts.models import DeliveryEvent
from tailwatch.errors import TailwatchError
from tailwatch.findings.models import Finding
from tailwatch.fleets.models import Lease
from tailwatch.projects.models import Commit
from tailwatch.results.metrics import METRICS

MAX_METRICS = 8


@dataclass(frozen=True)
class Message:
    headline: str
    details: list[str]
    url: str
    link_text: str = "See the trend and the distributions"


class DeliveryError(TailwatchError):
    def __init__(
        self, message: str, *, permanent: bool = False, retry_after: timedelta | None = None
    ) -> None:
        super().__init__(message)
        self.permanent = permanent
        self.retry_after = retry_after


def compose(finding: Finding, event: str) -> Message:
    project = finding.project.name
    if event == DeliveryEvent.FIXED and finding.fixed_by:
        headline = f"{project}: the regression in {finding.commit.short} is fixed"
        details = [f"Fixed as of {_describe(finding.fixed_by)}", f"It was: {finding.summary}"]
    else:
        headline, details = f"{project}: {finding.summary}", _evidence(finding)
    return Message(_one_line(headline), [_one_line(line) for line in details], finding.url)


def compose_notice(lease: Lease) -> Message:
    fleet = lease.fleet.name
    details = [
        f"Lease {lease.id} may still be costing money, and it holds one of the fleet's places.",
        "Tailwatch goes on trying, and will not write about it again. If you remove its resources "
        f"yourself, run: tailwatch fleet release {lease.id} --forget",
        _one_line(lease.destroy_error) or "The worker crashed or was stopped at each attempt.",
    ]
    url = f"{settings.BASE_URL}/api/v1/fleets/{fleet}"
    return Message(
        f"A lease of the fleet {fleet} cannot be destroyed", details, url, "See the fleet"
    )


def _evidence(finding: Finding) -> list[str]:
    culprit = finding.culprit
    lines = [_describe(finding.commit)]
    if culprit.reason:
        lines.append(culprit.reason)
    whole_trials = {metric.key: metric for metric in culprit.whole_trials}
    for metric in culprit.metrics[:MAX_METRICS]:
        label = f"{metric.scenario}, {METRICS[metric.metric].label}"
        line = f"{label}: {metric.values_text()}, {metric.estimate_text()}"
        if whole := whole_trials.get(metric.key):
            line += f"; in whole trials {whole.estimate_text()}"
        lines.append(line)
    if len(culprit.metrics) > MAX_METRICS:
        lines.append(f"And {len(culprit.metrics) - MAX_METRICS} more metrics.")
    return [*lines, "It repeated on a second lease. Intervals are at 95%."]


def _describe(commit: Commit) -> str:
    return f"{commit.short} “{commit.subject}” by {commit.author_name}"


def _one_line(text: str) -> str:
    return " ".join(text.split())
