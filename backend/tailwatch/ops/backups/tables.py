"""Rows out of PostgreSQL and into it. COPY needs no client program, and no superuser."""

from collections.abc import Generator, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from django.db import connection
from psycopg.sql import SQL, Composable, Identifier

from tailwatch.adapters.storage.base import CHUNK_BYTES

TERRAFORM_STATES = "terraform_state.states"
TERRAFORM_COLUMNS = ["name", "data"]

# As Terraform's backend would make it. It uses a table that is there already.
_TERRAFORM_TABLE = f"""
CREATE SCHEMA IF NOT EXISTS terraform_state;
CREATE SEQUENCE IF NOT EXISTS public.global_states_id_seq AS bigint;
CREATE TABLE IF NOT EXISTS {TERRAFORM_STATES} (
    id bigint PRIMARY KEY DEFAULT nextval('public.global_states_id_seq'),
    name text UNIQUE,
    data text
)"""
# These override settings that would change COPY's text format, or time out a long copy.
_SESSION = {
    "DateStyle": "ISO",
    "IntervalStyle": "postgres",
    "extra_float_digits": "3",
    "statement_timeout": "0",
    "idle_in_transaction_session_timeout": "0",
}


def query(statement: str | Composable, *values: object) -> list[tuple[Any, ...]]:
    connection.ensure_connection()
    cursor = connection.connection.execute(statement, values or None)
    return list(cursor.fetchall()) if cursor.description else []


def named(table: str) -> Identifier:
    return Identifier(*table.split("."))


def apply_copy_settings() -> None:
    """The settings last until the transaction ends."""
    for name, value in _SESSION.items():
        query("SELECT set_config(%s, %s, true)", name, value)


def exists(table: str) -> bool:
    return query("SELECT to_regclass(%s)", table) != [(None,)]


def has_rows(table: str) -> bool:
    return bool(query(SQL("SELECT 1 FROM {} LIMIT 1").format(named(table))))


def make_terraform_table() -> None:
    query(_TERRAFORM_TABLE)


def _listed(table: str, columns: list[str]) -> Composable:
    return SQL("{} ({})").format(named(table), SQL(", ").join(map(Identifier, columns)))


def copy_out(table: str, columns: list[str]) -> Generator[bytes, None, None]:
    statement = SQL("COPY {} TO STDOUT").format(_listed(table, columns))
    with connection.connection.cursor() as cursor, cursor.copy(statement) as copy:
        chunk = bytearray()
        for row in copy:
            chunk += row
            if len(chunk) >= CHUNK_BYTES:
                yield bytes(chunk)
                chunk.clear()
        yield bytes(chunk)


def copy_in(table: str, columns: list[str], chunks: Iterable[bytes]) -> None:
    statement = SQL("COPY {} FROM STDIN").format(_listed(table, columns))
    with connection.connection.cursor() as cursor, cursor.copy(statement) as copy:
        for chunk in chunks:
            copy.write(chunk)


def last_id(table: str) -> int | None:
    """The highest id that the table's sequence has issued, even if that row is gone."""
    found = query(
        "SELECT pg_sequence_last_value(pg_get_serial_sequence(%s, attname))"
        " FROM pg_attribute WHERE attrelid = %s::regclass AND attname = 'id'",
        *(table, table),
    )
    return found[0][0] if found else None


def continue_ids_after(table: str, used: int) -> None:
    if used > (last_id(table) or 0):
        query("SELECT setval(pg_get_serial_sequence(%s, 'id'), %s)", table, used)


@contextmanager
def references_checked_after(tables: Iterable[str]) -> Iterator[None]:
    """Drops the foreign keys for the block, since each row would queue a check in memory."""
    references = query(
        "SELECT relname, conname, pg_get_constraintdef(c.oid)"
        " FROM pg_constraint c JOIN pg_class t ON t.oid = conrelid"
        " WHERE contype = 'f' AND t.oid = ANY(%s::text[]::regclass[])",
        list(tables),
    )
    for table, name, _ in references:
        query(SQL("ALTER TABLE {} DROP CONSTRAINT {}").format(named(table), Identifier(name)))
    yield
    for table, name, definition in references:
        add = SQL("ALTER TABLE {} ADD CONSTRAINT {} {}")
        query(add.format(named(table), Identifier(name), SQL(definition)))
