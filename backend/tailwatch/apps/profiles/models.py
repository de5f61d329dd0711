from django.db import models

from tailwatch.apps.runs.models import Comparison, Run
from tailwatch.core.results import profiles as formats


class Profile(models.Model):
    """One try at profiling one scenario of a comparison."""

    comparison = models.ForeignKey(Comparison, models.CASCADE, related_name="profiles")
    scenario = models.TextField()
    run = models.ForeignKey(Run, models.SET_NULL, null=True, related_name="profiles")
    """The run that takes it: the comparison's own, or a requested run of the kind `profile`."""
    summary = models.JSONField(null=True)
    """A ProfileSummary, once it has been taken."""
    stacks = models.JSONField(null=True)
    """Retention may delete the stacks, but keeps the summary."""
    error = models.TextField(blank=True)
    created_at = models.DateTimeField(auto_now_add=True, db_index=True)

    class Meta:
        ordering = ("id",)

    @property
    def outcome(self) -> formats.ProfileSummary:
        return formats.ProfileSummary.model_validate(self.summary)

    @property
    def is_pending(self) -> bool:
        return self.summary is None and self.run is not None and self.run.state not in Run.ENDED

    def store_result(self, profile: formats.Profile) -> None:
        self.summary = profile.model_dump(mode="json", exclude={"stacks"})
        self.stacks, self.error = profile.stacks.model_dump(mode="json"), ""
        self.save(update_fields=["summary", "stacks", "error"])


def summaries_of(comparison: Comparison | None) -> list[formats.ProfileSummary]:
    """The latest of each scenario."""
    if comparison is None:
        return []
    taken = comparison.profiles.filter(summary__isnull=False).defer("stacks")
    return list({row.scenario: row.outcome for row in taken}.values())
