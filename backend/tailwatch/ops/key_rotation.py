"""Puts every stored secret under the first encryption key, while the server runs or not.

Each value is replaced by itself, and the older keys are kept. So whenever this is interrupted,
every value is under a key that the server has.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from django.db import connection
from django.db.migrations.executor import MigrationExecutor
from psycopg.sql import SQL, Identifier

from tailwatch import encryption
from tailwatch.adapters.database_locks import RETRY_SECONDS, try_migration_lock
from tailwatch.adapters.environment import CONNECTION_PREFIX
from tailwatch.core.errors import TailwatchError
from tailwatch.ops.backups import tables
from tailwatch.ops.backups.keys import checks_for, passes
from tailwatch.ops.backups.schema import Schema, applied_migrations

_OTHER_CONNECTIONS = """
SELECT count(*) FROM pg_stat_activity
WHERE datname = current_database() AND pid <> pg_backend_pid() AND starts_with(application_name, %s)
"""


@dataclass(frozen=True)
class _StoredSecret:
    table: str
    column: str
    id_column: str
    row_id: object
    value: str

    @property
    def token(self) -> str:
        return self.value.removeprefix(encryption.PREFIX)

    def encrypt_again(self) -> None:
        """A value that a worker has written meanwhile stays."""
        rotated = encryption.PREFIX + encryption.cipher().rotate(self.token).decode()
        names = map(Identifier, (self.table, self.column, self.id_column))
        update = SQL("UPDATE {0} SET {1} = %s WHERE {2} = %s AND {1} = %s").format(*names)
        tables.query(update, rotated, self.row_id, self.value)


@contextmanager
def rotation_allowed() -> Iterator[None]:
    """Checks that a rotation is safe, and keeps backups and other rotations away meanwhile."""
    with try_migration_lock() as granted:
        if not granted:
            raise TailwatchError(
                "A migration, backup or other rotation is using the database. Try again after it."
            )
        _require_same_version()
        _require_same_keys()
        if unreadable := checks_for(encryption.keys(), (s.token for s in _stored_secrets()))[1]:
            raise TailwatchError(
                f"{unreadable:,} stored secrets are encrypted with a key that is not given, so "
                "nothing was changed. Set TAILWATCH_ENCRYPTION_KEY to the value that the server "
                "uses."
            )
        yield


def encrypt_under_first_key(report: Callable[[str], None]) -> int:
    """Returns how many values it replaced."""
    _await_open_transactions(report)
    first_key, replaced = encryption.keys().partition(",")[0], 0
    while old := [each for each in _stored_secrets() if not passes(first_key, [each.token])]:
        report(f"Encrypting {len(old):,} stored secrets again")
        for each in old:
            each.encrypt_again()
        replaced += len(old)
    return replaced


def _stored_secrets() -> Iterator[_StoredSecret]:
    schema = Schema(applied_migrations())
    for table, model in schema.tables.items():
        id_column = str(model._meta.pk.column)
        for column in schema.encrypted(table):
            names = map(Identifier, (id_column, column, table))
            select = SQL("SELECT {0}, {1} FROM {2} WHERE {1} <> ''").format(*names)
            for row_id, value in tables.query(select):
                yield _StoredSecret(table, column, id_column, row_id, value)


def _require_same_version() -> None:
    """An earlier server would miss a new key, and a later one may have secrets unknown here."""
    executor = MigrationExecutor(connection)
    is_behind = executor.migration_plan(executor.loader.graph.leaf_nodes())
    if is_behind or Schema(applied_migrations()).unknown:
        raise TailwatchError(
            "The database is of another version of Tailwatch, so nothing was changed. "
            "Start the server with this version first."
        )


def _require_same_keys() -> None:
    differing = f"{_OTHER_CONNECTIONS} AND application_name <> current_setting('application_name')"
    if tables.query(differing, CONNECTION_PREFIX) != [(0,)]:
        raise TailwatchError(
            "A running Tailwatch process encrypts with another key, so nothing was changed. "
            "Give every process, and this command, the same TAILWATCH_ENCRYPTION_KEY."
        )


def _await_open_transactions(report: Callable[[str], None]) -> None:
    """One of them may yet commit a value that it encrypted under the old key."""
    ((now,),) = tables.query("SELECT clock_timestamp()")
    report("Waiting for writes that are under way")
    older = f"{_OTHER_CONNECTIONS} AND xact_start < %s"
    while tables.query(older, CONNECTION_PREFIX, now) != [(0,)]:
        time.sleep(RETRY_SECONDS)
