from django.conf import settings
from django.db import models

from tailwatch.encryption import EncryptedTextField
from tailwatch.outbound import permitted_addresses
from tailwatch.remotes import Remote, with_token
from tailwatch.spec.model import Spec
from tailwatch.spec.reader import parse_spec
from tailwatch.steps import Stepped


class Project(Stepped):
    """A git repository, its fleet, and who hears about it. Its step is a poll."""

    task = "poll_project"

    name = models.CharField(max_length=64, unique=True)
    repository = EncryptedTextField()
    """Encrypted, as an address may hold a token."""
    token = EncryptedTextField(default="")
    deploy_key = EncryptedTextField(default="")
    known_hosts = models.TextField(blank=True)
    branch = models.TextField()
    """The watched branch, which trends and the baseline follow."""
    public = models.BooleanField(default=False)
    spec = models.TextField(blank=True)
    """Serves for commits that have none."""
    fleet = models.ForeignKey("fleets.Fleet", models.PROTECT)
    history = models.IntegerField(default=1)
    """How many commits, up to the tip, the first poll queues."""
    tip = models.ForeignKey("Commit", models.SET_NULL, null=True, related_name="+")
    poll_error = models.TextField(blank=True)
    poll_failing_since = models.DateTimeField(null=True)
    stall_hours = models.FloatField(default=6)
    stalled_since = models.DateTimeField(null=True)
    """Set once its channels have been told that results have stopped."""
    baseline = models.ForeignKey("Commit", models.SET_NULL, null=True, related_name="+")
    """The pinned commit that creep is measured from."""
    baseline_check_hours = models.FloatField(default=24)
    baseline_checked_at = models.DateTimeField(null=True)
    created_at = models.DateTimeField(auto_now_add=True)

    @property
    def url(self) -> str:
        return f"{settings.BASE_URL}/projects/{self.name}"

    @property
    def remote(self) -> Remote:
        url = with_token(self.repository, self.token)
        return Remote(url, self.deploy_key, self.known_hosts, permitted_addresses)

    def stored_spec(self) -> Spec | None:
        return parse_spec(self.spec.encode(), "the project's spec") if self.spec else None


class Role(models.TextChoices):
    """From least to most."""

    VIEWER = "viewer"
    MAINTAINER = "maintainer"
    ADMINISTRATOR = "administrator"


class Membership(models.Model):
    project = models.ForeignKey(Project, models.CASCADE, related_name="memberships")
    user = models.ForeignKey("accounts.User", models.CASCADE)
    role = models.CharField(max_length=16, choices=Role)

    class Meta:
        constraints = (models.UniqueConstraint(fields=["project", "user"], name="one_role"),)


class Ref(models.Model):
    """A branch or a tag, as the last poll saw it."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="refs")
    name = models.TextField()
    """In full, such as refs/heads/main."""
    sha = models.CharField(max_length=64)


class Commit(models.Model):
    project = models.ForeignKey(Project, models.CASCADE, related_name="+")
    sha = models.CharField(max_length=64)
    depth = models.IntegerField()
    """The number of its first-parent ancestors. This, not a time, orders a branch."""
    on_branch = models.BooleanField()
    measured = models.BooleanField(default=False)
    """It built and ran well as a head, so it can be a later commit's base."""
    subject = models.TextField()
    author_name = models.TextField()
    author_email = models.TextField()
    committed_at = models.DateTimeField()

    class Meta:
        constraints = (models.UniqueConstraint(fields=["project", "sha"], name="one_commit"),)
        indexes = (models.Index(fields=["project", "depth"]),)

    @property
    def short(self) -> str:
        return self.sha[:10]
