"""A run's log and its line of progress."""

from django.utils import timezone

from tailwatch import artifacts
from tailwatch.runs.models import Run
from tailwatch.steps import Claim


class Journal:
    """Each step writes a part of its own, so a worker that lost the run can spoil no other."""

    def __init__(self, claim: Claim[Run]) -> None:
        self._claim = claim
        self._key = f"{claim.row.log_prefix}/{claim.row.epoch:08}.txt"
        self._text = ""

    def report(self, message: str) -> None:
        self._claim.store(progress=message.partition("\n")[0])
        self._text += f"{timezone.now():%Y-%m-%dT%H:%M:%SZ} {message}\n"
        artifacts.put(self._key, self._text.encode())
