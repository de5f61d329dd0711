from django.db import models

from tailwatch.accounts.models import User
from tailwatch.encryption import EncryptedTextField
from tailwatch.findings.models import Finding
from tailwatch.fleets.models import Lease
from tailwatch.steps import Stepped


class ChannelKind(models.TextChoices):
    SLACK = "slack"
    EMAIL = "email"


class Channel(models.Model):
    project = models.ForeignKey("projects.Project", models.CASCADE, related_name="channels")
    kind = models.CharField(max_length=16, choices=ChannelKind)
    address = EncryptedTextField()


class DeliveryEvent(models.TextChoices):
    OPENED = "opened"
    FIXED = "fixed"


class DeliveryState(models.TextChoices):
    PENDING = "pending"
    SENT = "sent"
    FAILED = "failed"


class Delivery(Stepped):
    """One message about a finding to one channel."""

    task = "send_delivery"

    finding = models.ForeignKey(Finding, models.CASCADE, related_name="deliveries")
    channel = models.ForeignKey(Channel, models.CASCADE)
    event = models.CharField(max_length=16, choices=DeliveryEvent)
    state = models.CharField(max_length=16, choices=DeliveryState, default=DeliveryState.PENDING)
    attempts = models.IntegerField(default=0)
    error = models.TextField(blank=True)
    sent_at = models.DateTimeField(null=True)

    class Meta:
        ordering = ("id",)
        constraints = (
            models.UniqueConstraint(fields=["finding", "channel", "event"], name="one_delivery"),
        )

    @property
    def queue(self) -> str:
        return "deliver"

    @classmethod
    def fan_out(cls, finding: Finding, event: DeliveryEvent) -> None:
        for channel in finding.project.channels.all():
            cls.objects.create(finding=finding, channel=channel, event=event).wake()


class Notice(Stepped):
    """Word to one of the installation's administrators that a lease cannot be destroyed."""

    task = "send_notice"

    lease = models.ForeignKey("fleets.Lease", models.CASCADE, related_name="notices")
    kind = models.CharField(max_length=16, choices=ChannelKind)
    address = EncryptedTextField()
    state = models.CharField(max_length=16, choices=DeliveryState, default=DeliveryState.PENDING)
    attempts = models.IntegerField(default=0)
    error = models.TextField(blank=True)
    sent_at = models.DateTimeField(null=True)

    @property
    def queue(self) -> str:
        return "deliver"

    @classmethod
    def fan_out(cls, lease: Lease) -> None:
        administrators = User.objects.filter(is_superuser=True, is_active=True).exclude(email="")
        emails = [*lease.fleet.emails, *administrators.values_list("email", flat=True)]
        by_kind = {ChannelKind.SLACK: lease.fleet.slack, ChannelKind.EMAIL: emails}
        for kind, addresses in by_kind.items():
            for address in dict.fromkeys(addresses):
                cls.objects.create(lease=lease, kind=kind, address=address).wake()
