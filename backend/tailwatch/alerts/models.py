from django.db import models

from tailwatch.encryption import EncryptedTextField
from tailwatch.findings.models import Finding
from tailwatch.steps import Stepped


class Channel(models.Model):
    class Kind(models.TextChoices):
        SLACK = "slack"
        EMAIL = "email"

    project = models.ForeignKey("projects.Project", models.CASCADE, related_name="channels")
    kind = models.CharField(max_length=16, choices=Kind)
    address = EncryptedTextField()


class Delivery(Stepped):
    """One message about a finding to one channel."""

    task = "send_delivery"

    class Event(models.TextChoices):
        OPENED = "opened"
        FIXED = "fixed"

    class State(models.TextChoices):
        PENDING = "pending"
        SENT = "sent"
        FAILED = "failed"

    finding = models.ForeignKey(Finding, models.CASCADE, related_name="deliveries")
    channel = models.ForeignKey(Channel, models.CASCADE)
    event = models.CharField(max_length=16, choices=Event)
    state = models.CharField(max_length=16, choices=State, default=State.PENDING)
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
    def fan_out(cls, finding: Finding, event: "Delivery.Event") -> None:
        for channel in finding.project.channels.all():
            cls.objects.create(finding=finding, channel=channel, event=event).wake()
