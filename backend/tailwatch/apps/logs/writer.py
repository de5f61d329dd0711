"""The log of a run or a fleet check, and its line of progress."""

import logging
import secrets
import time

from django.utils import timezone

from tailwatch.adapters.storage import artifact_store
from tailwatch.adapters.storage.base import StoreError
from tailwatch.apps.common.steps import Claim
from tailwatch.apps.fleets.models import FleetCheck
from tailwatch.apps.logs.models import LogGap
from tailwatch.apps.runs.models import Run

# A part is written whole each time, so a long one would get slow.
PART_CHARS = 32_000

logger = logging.getLogger(__name__)


class Log:
    """Each writer has its own files, so a worker that lost its claim cannot overwrite others."""

    def __init__(self, prefix: str) -> None:
        self._prefix = prefix
        self._key = self._text = ""
        self._has_gap = False

    def write(self, lines: str) -> None:
        if not self._key or len(self._text) > PART_CHARS:
            self._key = f"{self._prefix}/{time.time_ns():020}-{secrets.token_hex(4)}.txt"
            self._text, self._has_gap = "", False
        stamp = f"{timezone.now():%Y-%m-%dT%H:%M:%SZ}"
        self._text += "".join(f"{stamp} {line}\n" for line in lines.splitlines())
        self._save()

    def _save(self) -> None:
        """A store error is only recorded, so that it cannot fail a run or block a destroy."""
        try:
            artifact_store.put(self._key, self._text.encode())
        except StoreError as error:
            if not self._has_gap:
                logger.error("Lines of %s are not stored. %s", self._prefix, error)
                facts = {"prefix": self._prefix, "cause": str(error)}
                LogGap.objects.get_or_create(key=self._key, defaults=facts)
            self._has_gap = True
        else:
            if self._has_gap:
                LogGap.objects.filter(key=self._key).delete()
            self._has_gap = False


class ProgressLog:
    def __init__(self, claim: Claim[Run] | Claim[FleetCheck]) -> None:
        self._claim = claim
        self._log = Log(claim.row.log_prefix)

    def report(self, message: str) -> None:
        headline = message.partition("\n")[0]
        self._claim.store(progress=headline)
        logger.info("%s", headline)
        self._log.write(message)
