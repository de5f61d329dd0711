import uuid
from datetime import timedelta

from django.db import models
from django.utils import timezone

from tailwatch.steps import Stepped

LEASE_LIFETIME = timedelta(hours=6)


class Fleet(models.Model):
    """A Terraform module and its variables."""

    name = models.CharField(max_length=64, unique=True)
    module = models.TextField()
    variables = models.JSONField(default=dict)
    max_leases = models.IntegerField(default=1)

    @classmethod
    def local(cls) -> "Fleet":
        return cls.objects.get_or_create(name="local", defaults={"module": "local"})[0]


class LeaseState(models.TextChoices):
    RESERVED = "reserved"  # Holds a place in the fleet; nothing exists yet.
    APPLYING = "applying"
    READY = "ready"
    FAILED = "failed"
    DESTROYED = "destroyed"


class Lease(Stepped):
    """The hosts that one `terraform apply` made. Recorded first, so it can always be undone."""

    task = "advance_lease"

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    fleet = models.ForeignKey(Fleet, models.PROTECT, related_name="leases")
    project = models.ForeignKey("projects.Project", models.PROTECT, related_name="+")
    module = models.TextField()
    variables = models.JSONField()
    state = models.CharField(
        max_length=16, choices=LeaseState, default=LeaseState.RESERVED, db_index=True
    )
    released = models.BooleanField(default=False)
    error = models.TextField(blank=True)
    outputs = models.JSONField(null=True)
    """The module's outputs, in the shape of its contract's version."""
    connections = models.IntegerField(default=0)
    """How often a worker has connected: the epoch that the hosts' agents are given."""
    machine_class = models.TextField(blank=True)
    steal = models.FloatField(null=True)
    resolution = models.FloatField(null=True)
    """The smallest change that the identical-builds check could have told from none."""
    created_at = models.DateTimeField(auto_now_add=True)
    expires_at = models.DateTimeField()
    destroyed_at = models.DateTimeField(null=True)

    @classmethod
    def reserve(cls, fleet: Fleet, project_id: int) -> "Lease":
        lease = cls.objects.create(
            fleet=fleet,
            project_id=project_id,
            module=fleet.module,
            variables=fleet.variables,
            expires_at=timezone.now() + LEASE_LIFETIME,
        )
        lease.wake(LEASE_LIFETIME)
        return lease

    @property
    def queue(self) -> str:
        return "reap" if self.is_over else "terraform"

    @property
    def is_over(self) -> bool:
        return self.released or self.expires_at <= timezone.now()

    def request(self) -> None:
        self.store(state=LeaseState.APPLYING)
        self.wake()

    def release(self) -> None:
        self.store(released=True)
        self.wake()
