"""Keeps retention from removing files that a backup under way has rows for."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.db import connection

# PostgreSQL's advisory locks are numbers. Terraform's are single ones, which never meet pairs.
_FILES = (0x7461696C, 2)


@contextmanager
def files_kept() -> Iterator[None]:
    """Waits for a removal under way. Several backups may hold it at once."""
    _call("pg_advisory_lock_shared")
    try:
        yield
    finally:
        _release("pg_advisory_unlock_shared")


@contextmanager
def leave_to_remove() -> Iterator[bool]:
    granted = _call("pg_try_advisory_lock")
    try:
        yield granted
    finally:
        if granted:
            _release("pg_advisory_unlock")


def _release(function: str) -> None:
    # A connection that has ended has let go already.
    if connection.connection is not None and connection.is_usable():
        _call(function)


def _call(function: str) -> bool:
    with connection.cursor() as cursor:
        cursor.execute(f"SELECT {function}(%s, %s)", _FILES)
        return bool(cursor.fetchone()[0])
