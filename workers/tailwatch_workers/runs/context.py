"""What the server gives a run's measuring. A fork gets no secret, no URL and no way to a cache."""

import logging
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from typing import IO

from tailwatch.adapters.storage import artifact_store
from tailwatch.adapters.storage.base import Store, StoreError
from tailwatch.apps.common.steps import Claim
from tailwatch.apps.fleets.models import Lease
from tailwatch.apps.runs.models import Run
from tailwatch.core.errors import TailwatchError
from tailwatch.core.quantities import SECOND
from tailwatch.core.spec.references import SecretScope
from tailwatch.ops.monitoring.live import Publisher
from tailwatch_workers.measuring.common.context import Provisions, Secret, Secrets
from tailwatch_workers.runs.artifacts import Arrivals
from tailwatch_workers.runs.trust import runs_bot_code, why_no_secrets

KEPT_OUTPUTS = 50

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class BuildShelf:
    """All that it holds can be built again, so what cannot be read counts as missing."""

    store: Store
    writable: bool

    def open(self, key: str) -> IO[bytes] | None:
        try:
            return self.store.open(key)
        except StoreError as error:
            logger.warning("Going on without the stored %s. %s", key, error)
            return None

    def age_seconds(self, key: str) -> float | None:
        with suppress(StoreError):
            return self.store.age_seconds(key)
        return None

    def put(self, key: str, chunks: Iterable[bytes]) -> None:
        self.store.put(key, chunks)
        self.store.keep_newest("outputs", KEPT_OUTPUTS)


def secrets_for(run: Run) -> Secrets:
    if run.from_fork:
        return Secrets(when_missing="a fork's code gets none")
    if runs_bot_code(run):
        return Secrets(when_missing=why_no_secrets(run))
    rows = run.project.secrets.all()
    known = {row.name: Secret(row.value, frozenset(map(SecretScope, row.scopes))) for row in rows}
    return Secrets(known, f"there is none: see `tailwatch secret set {run.project.name} {{name}}`")


def provisions_for(
    claim: Claim[Run],
    lease: Lease,
    report: Callable[[str], None],
    while_waiting: Callable[[], None],
) -> Provisions:
    run, secrets = claim.row, secrets_for(claim.row)

    def require_allowed(url: str, rate: float | None) -> None:
        if run.from_fork:
            raise TailwatchError("A fork's code may send load only to the hosts of its lease.")
        run.project.refresh_from_db(fields=["allowed_urls"])
        run.project.require_allowed(url, rate)

    def expect(ns: int) -> None:
        if lease.extend(timedelta(seconds=ns / SECOND)):
            report(f"Extended the lease to {lease.expires_at:%Y-%m-%d %H:%M} UTC")

    shelf = artifact_store.open_store("projects", str(run.project_id), "builds")
    store = BuildShelf(shelf, writable=not (run.from_fork or runs_bot_code(run)))
    prebuilt = Arrivals(claim, secrets).prebuilt
    live = Publisher(run, lease)
    return Provisions(secrets, store, prebuilt, require_allowed, expect, while_waiting, live=live)
