"""Which channels hear of what. Call these in the transaction that makes the news."""

import re

from tailwatch.alerts.models import Channel, ChannelKind, Delivery, DeliveryEvent
from tailwatch.findings.models import Finding, FindingState
from tailwatch.projects.models import Project
from tailwatch.results.comparison import MetricChange

_PLAIN_ADDRESS = re.compile(r"[A-Za-z0-9._+-]{1,64}@(.+)")


def announce_finding(finding: Finding) -> None:
    """Once to each channel that it concerns, however often this is called."""
    if finding.silent or finding.state != FindingState.OPEN:
        return
    channels = finding.project.channels.filter(removed=False, created_at__lte=finding.created_at)
    for channel in channels:
        recipient = _author(channel, finding) if channel.kind == ChannelKind.AUTHOR else ""
        if recipient is not None and _concerns(channel, finding):
            _deliver_once(channel, finding, DeliveryEvent.OPENED, recipient)


def announce_confirmation(finding: Finding) -> None:
    if finding.state in Finding.UNRESOLVED_STATES:
        _announce_update(finding, DeliveryEvent.CONFIRMED)


def announce_fix(finding: Finding) -> None:
    _announce_update(finding, DeliveryEvent.FIXED)


def _announce_update(finding: Finding, event: DeliveryEvent) -> None:
    """To those who were told of it."""
    for told in finding.deliveries.filter(event=DeliveryEvent.OPENED, channel__removed=False):
        _deliver_once(told.channel, finding, event, told.recipient)


def announce_to_all(project: Project, event: DeliveryEvent, detail: str = "") -> None:
    for channel in project.channels.filter(removed=False).exclude(kind=ChannelKind.AUTHOR):
        channel.deliveries.create(event=event, detail=detail).wake()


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
        # A broken limit, or a rise from nothing, has no size to be too small.
        sized = metric.change is not None and not metric.broke_limit
        large = not sized or abs(metric.change or 0) >= channel.min_change
        return large and (not channel.scenarios or not names.isdisjoint(channel.scenarios))

    return any(map(wanted, finding.culprit.metrics))


def _author(channel: Channel, finding: Finding) -> str | None:
    """Anyone can put any address in a commit, so only the channel's own domain is written to."""
    address = _PLAIN_ADDRESS.fullmatch(finding.commit.author_email)
    exact = len(finding.culprit.candidates) == 1
    return address[0] if exact and address and address[1].lower() == channel.address else None
