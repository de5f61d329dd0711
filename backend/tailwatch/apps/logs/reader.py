"""Reads a log from the artifact store, and explains any missing lines."""

from contextlib import suppress

from tailwatch.adapters.storage import artifact_store
from tailwatch.apps.logs.models import LogGap

EXPIRED = "This log has expired and was removed. The results are kept."


def parts_of(prefix: str, skipped: int) -> list[bytes]:
    parts = []
    for key in artifact_store.keys_under(prefix)[skipped:]:
        # Retention may be removing it just now.
        with suppress(FileNotFoundError):
            parts.append(artifact_store.get(key))
    return parts


def gap_in(prefix: str) -> str:
    gap = LogGap.objects.filter(prefix=prefix).order_by("key").last()
    return f"Some lines of this log could not be stored. {gap.cause}" if gap else ""
