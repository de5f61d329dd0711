from django.conf import settings
from django.db import models

from tailwatch.results.comparison import Culprit


class FindingState(models.TextChoices):
    OPEN = "open"
    FIXED = "fixed"


class Finding(models.Model):
    """A regression that repeated on a second lease. One for each culprit."""

    project = models.ForeignKey("projects.Project", models.CASCADE, related_name="findings")
    state = models.CharField(max_length=16, choices=FindingState, default=FindingState.OPEN)
    commit = models.ForeignKey("projects.Commit", models.CASCADE, related_name="+")
    """The culprit, or the end of the range that holds it."""
    last_good = models.ForeignKey("projects.Commit", models.CASCADE, related_name="+")
    comparison = models.ForeignKey("runs.Comparison", models.PROTECT, related_name="+")
    """Of those two commits."""
    evidence = models.JSONField()
    """A Culprit."""
    fixed_by = models.ForeignKey("projects.Commit", models.SET_NULL, null=True, related_name="+")
    created_at = models.DateTimeField(auto_now_add=True)

    @property
    def culprit(self) -> Culprit:
        return Culprit.model_validate(self.evidence)

    @property
    def url(self) -> str:
        return f"{settings.BASE_URL}/findings/{self.id}"

    @property
    def summary(self) -> str:
        return self.culprit.sentence()
