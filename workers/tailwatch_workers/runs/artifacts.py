"""A run's artifacts: finding them, keeping to those found, and waiting for those that are late."""

from dataclasses import asdict
from datetime import timedelta
from functools import partial

from django.utils import timezone

from tailwatch.apps.artifacts.download import ArtifactMissingError, fetch
from tailwatch.apps.artifacts.info import ArtifactInfo
from tailwatch.apps.artifacts.models import Artifact
from tailwatch.apps.common.steps import Claim
from tailwatch.apps.runs.models import Run, RunCause
from tailwatch.core.quantities import SECOND
from tailwatch.core.spec import build
from tailwatch.core.spec.references import SecretScope
from tailwatch.core.units import format_duration
from tailwatch_workers.measuring.common.context import Prebuilt, Secrets
from tailwatch_workers.measuring.common.errors import CommitError
from tailwatch_workers.measuring.common.sources import Source

LOOK_EVERY = (timedelta(seconds=2), timedelta(minutes=1))

# Their commits are old, so what is missing now will not come.
_NOT_WAITING = (RunCause.BACKFILL, RunCause.FOLLOW_UP, RunCause.BASELINE)


class StillAwaitedError(Exception):
    def __init__(self, reason: str, look_again_after: timedelta) -> None:
        super().__init__(reason)
        self.look_again_after = look_again_after


class Arrivals:
    def __init__(self, claim: Claim[Run], secrets: Secrets) -> None:
        self._claim = claim
        self._run = claim.row
        self._secrets = secrets
        self._shelf = Artifact.file_store(claim.row.project_id)

    def prebuilt(self, artifact: build.Artifact, commit: str) -> Prebuilt:
        try:
            return Prebuilt.of(self._pinned(artifact, commit), self._shelf)
        except ArtifactMissingError as error:
            raise CommitError(commit, f"it has no artifact: {error}") from error

    def has(self, source: Source) -> bool:
        """True also of a commit that needs none."""
        try:
            return not source.spec.artifact or bool(
                self._pinned(source.spec.artifact, source.commit)
            )
        except ArtifactMissingError:
            return False

    def require(self, source: Source) -> None:
        artifact, commit, run = source.spec.artifact, source.commit, self._run
        if artifact is None:
            return
        try:
            self._pinned(artifact, commit)
        except ArtifactMissingError as error:
            patience = 0 if run.cause in _NOT_WAITING else artifact.wait
            waited = timezone.now() - run.created_at
            if (left := timedelta(seconds=patience / SECOND) - waited) > timedelta():
                pause = min(max(waited / 10, LOOK_EVERY[0]), LOOK_EVERY[1], left)
                reason = f"Waiting for the artifact of {commit[:10]}: {error}."
                raise StillAwaitedError(reason, pause) from error
            after = f" after {format_duration(patience)}" if patience else ""
            raise CommitError(commit, f"it has no artifact{after}: {error}") from error

    def _pinned(self, artifact: build.Artifact, commit: str) -> ArtifactInfo:
        run = self._run
        if commit not in run.artifacts:
            key = {"commit": commit, "origin": Artifact.origin_of(artifact.address_for(commit))}
            row = run.project.artifacts.filter(**key).first()
            if row is None:
                secret = partial(self._secrets.value, scope=SecretScope.BUILD, commit=commit)
                arrival = fetch(artifact, commit, secret, self._shelf, guarded=True)
                row, _ = run.project.artifacts.get_or_create(**key, defaults=asdict(arrival))
            self._claim.store(artifacts=run.artifacts | {commit: asdict(row.info)})
        return ArtifactInfo(**run.artifacts[commit])
