"""Keeps a lease of a worker's own machine on that one machine, when there are several."""

import os
import socket
import tempfile
import uuid
from contextlib import suppress
from pathlib import Path

from django.conf import settings
from django.db.models import DateTimeField, Func
from django.db.models.functions import Greatest, Now

from tailwatch.apps.common.steps import STALE_AFTER
from tailwatch.apps.fleets.models import Lease, Station

# Long enough for a worker's restart, since giving up on a station throws rounds away.
GONE_AFTER = 4 * STALE_AFTER


def this_station() -> Station:
    """Its name is kept in the home, since a container's host name changes at each start."""
    path = Path(settings.HOME, "station")
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft:
            print(uuid.uuid4(), file=draft, flush=True)
            os.fsync(draft.fileno())
            # Of workers that start together, one names it.
            with suppress(FileExistsError):
                os.link(draft.name, path)
    name = uuid.uuid5(uuid.NAMESPACE_OID, path.read_text(errors="replace").strip())
    return Station(id=name, hostname=socket.gethostname())


def report_in() -> Station:
    station = this_station()
    Station.objects.bulk_create(
        [Station(id=station.id, hostname=station.hostname, seen_at=Now())],
        update_conflicts=True,
        unique_fields=["id"],
        update_fields=["hostname", "seen_at"],
    )
    return station


def settle_here(lease: Lease) -> None:
    """Unless it has a station already."""
    if lease.station_id is None:
        Lease.objects.filter(id=lease.id, station=None).update(station=report_in().id)
        lease.refresh_from_db(fields=["station"])


def other_station(lease: Lease) -> Station | None:
    """The one that has its hosts, if that is not this one."""
    return lease.station if lease.station_id and lease.station_id != this_station().id else None


def is_gone(station: Station) -> bool:
    # Nobody could report in while the database was down.
    started = Func(function="pg_postmaster_start_time", output_field=DateTimeField())
    rows = Station.objects.filter(id=station.id).alias(since=Greatest("seen_at", started))
    return rows.filter(since__lt=Now() - GONE_AFTER).exists()


def work_root() -> Path:
    return Path(settings.HOME, "leases")


def folder_here(lease: Lease, work_dir: str) -> Path:
    """The module was given the `work_root` of the worker that applied it, which may be another."""
    given = Path(work_dir)
    if given.parts[-2:] != (work_root().name, str(lease.id)):
        return given
    folder = work_root() / str(lease.id)
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder
