"""Which outside service a row's step waits on, so that threads can be shared fairly."""

from tailwatch.apps.alerts.models import Channel, ChannelKind, Delivery, Notice
from tailwatch.apps.common.steps import Stepped
from tailwatch.apps.forges.models import Forge, PullRequest
from tailwatch.apps.projects.models import Project
from tailwatch_workers.worker.thread_sharing import Contact

_BY_MAIL = (ChannelKind.EMAIL, ChannelKind.AUTHOR)


def contact_of(model: type[Stepped], row_id: str) -> Contact | None:
    """None for a row that is gone, and for work that a fleet's limits share out."""
    if model is Project:
        return Contact(("git", row_id), int(row_id))
    if model is Delivery:
        channels = Channel.objects.filter(deliveries=int(row_id))
        if channel := channels.only("kind", "project").first():
            endpoint = "mail" if channel.kind in _BY_MAIL else ("channel", channel.id)
            return Contact(endpoint, channel.project_id)
    elif model is Notice:
        if notice := Notice.objects.filter(id=row_id).values("kind", "lease__fleet").first():
            endpoint = "mail" if notice["kind"] in _BY_MAIL else ("fleet", notice["lease__fleet"])
            return Contact(endpoint, "administrators")
    elif model in (Forge, PullRequest):
        rows = Forge.objects if model is Forge else PullRequest.objects
        if project := rows.filter(id=row_id).values_list("project", flat=True).first():
            return Contact(("forge", project), project)
    return None
