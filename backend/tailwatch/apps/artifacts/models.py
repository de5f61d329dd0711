import hashlib

from django.db import models

from tailwatch.adapters.storage import artifact_store
from tailwatch.adapters.storage.base import Store
from tailwatch.apps.artifacts.info import ArtifactInfo


class Artifact(models.Model):
    """An uploaded or downloaded artifact. A commit keeps what its URL or tag gave first."""

    project = models.ForeignKey("projects.Project", models.CASCADE, related_name="artifacts")
    commit = models.CharField(max_length=64)
    """It is not a foreign key, since CI may upload before a poll has seen the commit."""
    origin = models.CharField(max_length=64, blank=True)
    """A hash of its address, which may hold a signature. Empty for an upload."""
    digest = models.CharField(max_length=71)
    name = models.TextField()
    size = models.BigIntegerField(null=True)
    arrived_at = models.DateTimeField(auto_now=True)

    class Meta:
        constraints = (
            models.UniqueConstraint(fields=["project", "commit", "origin"], name="one_artifact"),
        )

    @staticmethod
    def origin_of(address: str) -> str:
        return address and hashlib.sha256(address.encode()).hexdigest()

    @staticmethod
    def file_store(project_id: int) -> Store:
        return artifact_store.open_store("projects", str(project_id), "artifacts")

    @property
    def info(self) -> ArtifactInfo:
        return ArtifactInfo(self.digest, self.name, self.size)
