"""Decides which channels get each alert. Call these in the transaction that stores its cause."""

import re

from django.db.models import Q, QuerySet

from tailwatch.adapters.channels import CHANNEL_KINDS
from tailwatch.apps.accounts.models import User
from tailwatch.apps.alerts.models import Channel, Delivery, DeliveryEvent, Notice
from tailwatch.apps.findings.models import Finding, FindingState
from tailwatch.apps.projects.models import Project, Role
from tailwatch.core.results.comparison import MetricChange

_PLAIN_ADDRESS = re.compile(r"[A-Za-z0-9._+-]{1,64}@(.+)")


def announce_finding(finding: Finding) -> None:
    """Alerts each channel that the finding concerns. Calling this again sends nothing new."""
    if finding.silent or finding.state != FindingState.OPEN:
        return
    channels = finding.project.channels.filter(removed=False, created_at__lte=finding.created_at)
    for channel in channels:
        recipient = _recipient(channel, finding)
        if recipient is not None and _concerns(channel, finding):
            _deliver_once(channel, finding, DeliveryEvent.OPENED, recipient)


def announce_confirmation(finding: Finding) -> None:
    if finding.state in Finding.UNRESOLVED_STATES:
        _announce_update(finding, DeliveryEvent.CONFIRMED)


def announce_correction(finding: Finding) -> None:
    """Announces that later results moved the blame to another commit, and so another author."""
    if finding.state in Finding.UNRESOLVED_STATES:
        for told in finding.deliveries.filter(event=DeliveryEvent.OPENED, channel__removed=False):
            recipient = _recipient(told.channel, finding)
            if recipient is not None:
                _deliver_once(told.channel, finding, DeliveryEvent.CORRECTED, recipient)


def announce_fix(finding: Finding) -> None:
    _announce_update(finding, DeliveryEvent.FIXED)


def _announce_update(finding: Finding, event: DeliveryEvent) -> None:
    """Sends a follow-up to each channel that got the finding's first alert."""
    for told in finding.deliveries.filter(event=DeliveryEvent.OPENED, channel__removed=False):
        corrections = finding.deliveries.filter(event=DeliveryEvent.CORRECTED, channel=told.channel)
        _deliver_once(told.channel, finding, event, (corrections.last() or told).recipient)


def announce_to_all(project: Project, event: DeliveryEvent, detail: str = "") -> None:
    for channel in team_channels().filter(project=project):
        channel.deliveries.create(event=event, detail=detail).wake()


def announce_trouble(
    project: Project, event: DeliveryEvent, detail: str = "", *, excluding: Channel | None = None
) -> None:
    """Alerts the project's channels, and emails its administrators if no channel works."""
    channels = [each for each in team_channels().filter(project=project) if each != excluding]
    for channel in channels:
        channel.deliveries.create(event=event, detail=detail).wake()
    if all(channel.failing_since for channel in channels):
        own = project.memberships.filter(role=Role.ADMINISTRATOR).values("user")
        users = User.objects.filter(Q(is_superuser=True) | Q(id__in=own), is_active=True)
        for address in set(users.exclude(email="").values_list("email", flat=True)):
            Notice.objects.create(
                project=project, event=event, detail=detail, kind="email", address=address
            ).wake()


def team_channels() -> QuerySet[Channel]:
    """The channels that have a fixed address, unlike those that write to an author."""
    personal = [name for name, kind in CHANNEL_KINDS.items() if kind.writes_to_author]
    return Channel.objects.filter(removed=False).exclude(kind__in=personal)


def _deliver_once(channel: Channel, finding: Finding, event: DeliveryEvent, recipient: str) -> None:
    delivery, is_new = Delivery.objects.get_or_create(
        channel=channel,
        finding=finding,
        event=event,
        relapse=finding.relapses,
        defaults={"recipient": recipient},
    )
    if is_new:
        delivery.wake()


def _concerns(channel: Channel, finding: Finding) -> bool:
    scenarios = finding.comparison.plan["scenarios"] if finding.comparison else {}

    def wanted(metric: MetricChange) -> bool:
        frozen = scenarios.get(metric.scenario, {})
        names = {metric.scenario, frozen.get("formerly"), (frozen.get("case") or {}).get("sweep")}
        # A broken limit, or a rise from zero, has no relative size, so `min_change` does not apply.
        sized = metric.change is not None and not metric.broke_limit
        large = not sized or abs(metric.change or 0) >= channel.min_change
        return large and (not channel.scenarios or not names.isdisjoint(channel.scenarios))

    return any(map(wanted, finding.culprit.metrics))


def _recipient(channel: Channel, finding: Finding) -> str | None:
    """Empty for the channel's own address, and None if there is nobody to write to."""
    if not channel.definition.writes_to_author:
        return ""
    # Anyone can put any address in a commit, so only the channel's own domain is written to.
    address = _PLAIN_ADDRESS.fullmatch(finding.commit.author_email)
    exact = len(finding.culprit.candidates) == 1
    return address[0] if exact and address and address[1].lower() == channel.address else None
