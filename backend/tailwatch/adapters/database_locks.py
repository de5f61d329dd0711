"""PostgreSQL advisory locks that keep backups, migrations and retention out of each other's way."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from django.db import connection

# Terraform's locks have one number as their key, so they never clash with these pairs.
MIGRATION_LOCK = (0x7461696C, 1)
REMOVAL_LOCK = (0x7461696C, 2)
RETRY_SECONDS = 0.25


@contextmanager
def backup_lock() -> Iterator[None]:
    """Waits for a removal or a migration under way. Several backups may hold it at once."""
    with ExitStack() as held:
        for lock in (MIGRATION_LOCK, REMOVAL_LOCK):
            # A query that waited would deadlock with an index that is being built concurrently.
            while not _call("pg_try_advisory_lock_shared", lock):
                time.sleep(RETRY_SECONDS)
            held.callback(_release, "pg_advisory_unlock_shared", lock)
        yield


@contextmanager
def try_lock(lock: tuple[int, int]) -> Iterator[bool]:
    """Yields whether the lock was granted. It does not wait."""
    granted = _call("pg_try_advisory_lock", lock)
    try:
        yield granted
    finally:
        if granted:
            _release("pg_advisory_unlock", lock)


def _release(function: str, lock: tuple[int, int]) -> None:
    # A closed connection has already released its locks.
    if connection.connection is not None and connection.is_usable():
        _call(function, lock)


def _call(function: str, lock: tuple[int, int]) -> bool:
    with connection.cursor() as cursor:
        cursor.execute(f"SELECT {function}(%s, %s)", lock)
        return bool(cursor.fetchone()[0])
