"""Keeps a `local` lease on the machine that it began on, when workers run on several."""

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
from tailwatch.apps.fleets.models import Lease, WorkerMachine

# Long enough for a worker's restart, since giving up on a machine throws rounds away.
GONE_AFTER = 4 * STALE_AFTER


def this_machine() -> WorkerMachine:
    """Its id is kept in a file in the home, since a container's host name changes at each start."""
    path = Path(settings.HOME, "station")
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft:
            print(uuid.uuid4(), file=draft, flush=True)
            os.fsync(draft.fileno())
            # When several workers start together, the first link wins and the others read its id.
            with suppress(FileExistsError):
                os.link(draft.name, path)
    name = uuid.uuid5(uuid.NAMESPACE_OID, path.read_text(errors="replace").strip())
    return WorkerMachine(id=name, hostname=socket.gethostname())


def record_heartbeat() -> WorkerMachine:
    machine = this_machine()
    WorkerMachine.objects.bulk_create(
        [WorkerMachine(id=machine.id, hostname=machine.hostname, seen_at=Now())],
        update_conflicts=True,
        unique_fields=["id"],
        update_fields=["hostname", "seen_at"],
    )
    return machine


def pin_to_this_machine(lease: Lease) -> None:
    """Does nothing if the lease is already pinned."""
    if lease.worker_machine_id is None:
        Lease.objects.filter(id=lease.id, worker_machine=None).update(
            worker_machine=record_heartbeat().id
        )
        lease.refresh_from_db(fields=["worker_machine"])


def other_machine(lease: Lease) -> WorkerMachine | None:
    """The machine that the lease is pinned to, or None if it is this one or there is none."""
    is_elsewhere = lease.worker_machine_id and lease.worker_machine_id != this_machine().id
    return lease.worker_machine if is_elsewhere else None


def is_gone(machine: WorkerMachine) -> bool:
    # No heartbeat could be recorded while the database was down, so that time does not count.
    started = Func(function="pg_postmaster_start_time", output_field=DateTimeField())
    rows = WorkerMachine.objects.filter(id=machine.id).alias(since=Greatest("seen_at", started))
    return rows.filter(since__lt=Now() - GONE_AFTER).exists()


def work_root() -> Path:
    return Path(settings.HOME, "leases")


def local_folder(lease: Lease, work_dir: str) -> Path:
    """The module was given the `work_root` of the worker that applied it, which may be another."""
    given = Path(work_dir)
    if given.parts[-2:] != (work_root().name, str(lease.id)):
        return given
    folder = work_root() / str(lease.id)
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder
