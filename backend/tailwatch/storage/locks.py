"""Keeps a backup apart from what would spoil it: retention, and migrations."""

import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager

from django.db import connection

from tailwatch.site.management.commands.migrate import LOCK as _MIGRATIONS

# PostgreSQL's advisory locks are numbers. Terraform's are single ones, which never meet pairs.
_FILES = (0x7461696C, 2)
RETRY_SECONDS = 0.25


@contextmanager
def held_still() -> Iterator[None]:
    """Waits for a removal or a migration under way. Several backups may hold it at once."""
    with ExitStack() as held:
        for lock in (_MIGRATIONS, _FILES):
            # A query that waited would deadlock with an index that is being built concurrently.
            while not _call("pg_try_advisory_lock_shared", lock):
                time.sleep(RETRY_SECONDS)
            held.callback(_release, "pg_advisory_unlock_shared", lock)
        yield


def leave_to_migrate() -> AbstractContextManager[bool]:
    return _tried(_MIGRATIONS)


def leave_to_remove() -> AbstractContextManager[bool]:
    return _tried(_FILES)


@contextmanager
def _tried(lock: tuple[int, int]) -> Iterator[bool]:
    granted = _call("pg_try_advisory_lock", lock)
    try:
        yield granted
    finally:
        if granted:
            _release("pg_advisory_unlock", lock)


def _release(function: str, lock: tuple[int, int]) -> None:
    # A connection that has ended has let go already.
    if connection.connection is not None and connection.is_usable():
        _call(function, lock)


def _call(function: str, lock: tuple[int, int]) -> bool:
    with connection.cursor() as cursor:
        cursor.execute(f"SELECT {function}(%s, %s)", lock)
        return bool(cursor.fetchone()[0])
