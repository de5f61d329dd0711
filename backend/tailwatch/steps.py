"""Work as rows, done in claimed steps.

A row is due, claimed or at rest. A worker claims it with a conditional UPDATE that raises its
epoch, then keeps a heartbeat. If that stops, another worker may claim the row, and whatever the
first one still tries to write is refused. The scheduler announces due rows again, so neither a
lost message nor a lost worker loses work.
"""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import ClassVar, Generic, Self, TypeVar

from django.conf import settings
from django.db import DatabaseError, connection, models, transaction
from django.db.models import F, Q
from django.db.models.functions import Least, Now

from tailwatch import broker

logger = logging.getLogger(__name__)

STALE_AFTER = timedelta(seconds=settings.STALE_SECONDS)
HEARTBEAT = STALE_AFTER / 6
ANNOUNCE_AGAIN_AFTER = STALE_AFTER * 2 / 3
# How soon a step learns that its claim is gone, as when its run is cancelled.
WATCH_EVERY = min(HEARTBEAT, timedelta(seconds=1))
MAX_RETRY_DELAY = timedelta(minutes=5)


class ClaimLostError(Exception):
    """Another worker has the row now, or its work was cancelled."""


def backoff(failures: int) -> timedelta:
    """Before asking another service again: from 5 s up to an hour."""
    return timedelta(seconds=min(5 * 2 ** min(failures - 1, 10), 3600))


def _claimable() -> Q:
    return Q(heartbeat_at=None, due_at__lte=Now()) | Q(heartbeat_at__lt=Now() - STALE_AFTER)


class Stepped(models.Model):
    task: ClassVar[str]

    epoch = models.IntegerField(default=0)
    due_at = models.DateTimeField(null=True, db_index=True)
    heartbeat_at = models.DateTimeField(null=True, db_index=True)
    announced_at = models.DateTimeField(null=True)
    unfinished_steps = models.IntegerField(default=0)
    """Claims in a row that ended in a crash, the present one included."""

    class Meta:
        abstract = True

    @property
    def queue(self) -> str:
        return "default"

    def _row(self) -> models.QuerySet[Self]:
        return type(self)._default_manager.filter(pk=self.pk)

    def store(self, **fields: object) -> None:
        """Write these fields alone. A whole `save` would undo a claim or a wake."""
        for name, value in fields.items():
            setattr(self, name, value)
        self.save(update_fields=list(fields))

    def lock(self, **conditions: object) -> bool:
        """Lock the row until the transaction ends, if it meets these conditions."""
        return bool(self._row().filter(**conditions).select_for_update(no_key=True).values("pk"))

    def revoke_claim(self) -> None:
        """Whatever a step under way still tries to write is refused."""
        self._row().update(epoch=F("epoch") + 1, heartbeat_at=None, due_at=None)

    def wake(self, after: timedelta = timedelta()) -> None:
        """Have a step run no later than this. A step under way does not count."""
        self._row().update(due_at=Least(F("due_at"), Now() + after), announced_at=None)
        transaction.on_commit(self.announce)

    def announce(self) -> None:
        if self._row().filter(_claimable()).update(announced_at=Now()):
            broker.send(self.task, self.queue, self.pk)

    @classmethod
    def announce_due(cls) -> None:
        unheard = Q(announced_at=None) | Q(announced_at__lt=Now() - ANNOUNCE_AGAIN_AFTER)
        for row in cls._default_manager.filter(_claimable(), unheard).order_by("due_at")[:1000]:
            row.announce()


Row = TypeVar("Row", bound=Stepped)


class Claim(Generic[Row]):
    def __init__(self, row: Row) -> None:
        self.row = row
        self._held = type(row)._default_manager.filter(pk=row.pk, epoch=row.epoch)
        self._on_loss: list[Callable[[], None]] = []

    def require(self) -> None:
        if not self._held.exists():
            raise ClaimLostError

    @contextmanager
    def on_loss(self, interrupt: Callable[[], None]) -> Iterator[None]:
        """Have another thread call `interrupt` if the claim is lost meanwhile."""
        self._on_loss.append(interrupt)
        try:
            yield
        finally:
            self._on_loss.remove(interrupt)

    @contextmanager
    def writing(self) -> Iterator[None]:
        """A transaction that runs only while the claim holds."""
        with transaction.atomic():
            if not self._held.update(heartbeat_at=Now()):
                raise ClaimLostError
            yield

    def store(self, **fields: object) -> None:
        with self.writing():
            self.row.store(**fields)

    def beat_until(self, done: threading.Event) -> None:
        last_beat = time.monotonic()
        while not done.wait(WATCH_EVERY.total_seconds()):
            try:
                if not self._held.exists():
                    for interrupt in list(self._on_loss):
                        interrupt()
                elif time.monotonic() - last_beat >= HEARTBEAT.total_seconds():
                    self._held.exclude(heartbeat_at=None).update(heartbeat_at=Now())
                    last_beat = time.monotonic()
            except DatabaseError:
                connection.close()
        connection.close()

    def release(self, *, crashed: bool) -> None:
        with transaction.atomic():
            unfinished = self.row.unfinished_steps if crashed else 0
            if not self._held.update(heartbeat_at=None, unfinished_steps=unfinished):
                return
            if crashed:
                self.row.wake(min(timedelta(seconds=2 ** min(unfinished, 10)), MAX_RETRY_DELAY))
        self.row.announce()


@contextmanager
def claimed(model: type[Row], row_id: object) -> Iterator[Claim[Row] | None]:
    """None if the row is not due or another worker has it. A step that raises is tried again."""
    rows = model._default_manager.filter(pk=row_id)
    with transaction.atomic():
        won = rows.filter(_claimable()).update(
            epoch=F("epoch") + 1,
            unfinished_steps=F("unfinished_steps") + 1,
            heartbeat_at=Now(),
            due_at=None,
        )
        claim = Claim(rows.get()) if won else None
    if claim is None:
        yield None
        return
    done = threading.Event()
    threading.Thread(target=claim.beat_until, args=(done,), daemon=True).start()
    try:
        yield claim
    except ClaimLostError:
        logger.warning("%s %s was cancelled or taken over", model.__name__, row_id)
    except Exception:
        claim.release(crashed=True)
        raise
    else:
        claim.release(crashed=False)
    finally:
        done.set()
