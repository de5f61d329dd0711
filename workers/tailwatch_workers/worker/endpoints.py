"""Which outside service a row's step waits on, so that threads can be shared fairly."""

from tailwatch.adapters.channels import CHANNEL_KINDS
from tailwatch.apps.alerts.models import Channel, Delivery, Notice
from tailwatch.apps.common.steps import Stepped
from tailwatch.apps.forges.models import Forge, PullRequest
from tailwatch.apps.projects.models import Project
from tailwatch_workers.worker.thread_limits import OutboundCall


def outbound_call_of(model: type[Stepped], row_id: str) -> OutboundCall | None:
    """None for a row that is gone, and for work that a fleet's limits share out."""
    if model is Project:
        return OutboundCall(("git", row_id), int(row_id))
    if model is Delivery:
        channels = Channel.objects.filter(deliveries=int(row_id))
        if channel := channels.only("kind", "project").first():
            endpoint = "mail" if channel.definition.uses_smtp else ("channel", channel.id)
            return OutboundCall(endpoint, channel.project_id)
    elif model is Notice:
        if notice := Notice.objects.filter(id=row_id).values("kind", "lease__fleet").first():
            by_mail = CHANNEL_KINDS[notice["kind"]].uses_smtp
            endpoint = "mail" if by_mail else ("fleet", notice["lease__fleet"])
            return OutboundCall(endpoint, "administrators")
    elif model in (Forge, PullRequest):
        rows = Forge.objects if model is Forge else PullRequest.objects
        if project := rows.filter(id=row_id).values_list("project", flat=True).first():
            return OutboundCall(("forge", project), project)
    return None
