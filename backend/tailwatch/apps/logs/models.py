from datetime import datetime

from django.db import models

from tailwatch.apps.common.steps import Stepped


class Retention(Stepped):
    """The one row whose step removes what has expired. A migration makes it."""

    task = "apply_retention"

    logs_expired_before = models.DateTimeField(null=True)
    """Logs of work that ended before this time are deleted. It never moves back."""
    applied_at = models.DateTimeField(null=True)

    @classmethod
    def has_deleted_log(cls, ended_at: datetime | None) -> bool:
        return bool(ended_at and cls.objects.filter(logs_expired_before__gt=ended_at).exists())


class LogGap(models.Model):
    """A part of a log whose last lines the artifact store did not take."""

    key = models.TextField(primary_key=True)
    prefix = models.TextField(db_index=True)
    cause = models.TextField()
    created_at = models.DateTimeField(auto_now_add=True)
