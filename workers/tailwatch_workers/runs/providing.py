"""What the server gives a run's measuring. A fork gets no secret, no URL and no way to a cache."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import timedelta

from tailwatch import artifacts
from tailwatch.errors import TailwatchError
from tailwatch.fleets.models import Lease
from tailwatch.runs.models import Run
from tailwatch.shelf import Shelf
from tailwatch.spec.quantities import SECOND
from tailwatch.spec.references import SecretScope
from tailwatch.steps import Claim
from tailwatch_workers.measuring.provisions import Provisions, Secret, Secrets
from tailwatch_workers.runs.arrivals import Arrivals

KEPT_OUTPUTS = 50


@dataclass(frozen=True)
class BuildShelf(Shelf):
    writable: bool

    def put(self, key: str, chunks: Iterable[bytes]) -> None:
        super().put(key, chunks)
        self.keep_newest("outputs", KEPT_OUTPUTS)


def secrets_for(run: Run) -> Secrets:
    if run.from_fork:
        return Secrets(when_missing="a fork's code gets none")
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

    folder = artifacts.shelf("projects", str(run.project_id), "builds").root
    store = BuildShelf(folder, writable=not run.from_fork)
    prebuilt = Arrivals(claim, secrets).prebuilt
    return Provisions(secrets, store, prebuilt, require_allowed, expect, while_waiting)
