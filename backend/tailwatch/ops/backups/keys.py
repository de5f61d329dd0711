"""Finds the stored secrets, and tells which encryption keys they are encrypted with."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass

from cryptography.fernet import Fernet, InvalidToken
from psycopg.sql import SQL, Identifier

from tailwatch import encryption
from tailwatch.ops.backups import tables
from tailwatch.ops.backups.archive import BackupError
from tailwatch.ops.backups.schema import Schema


@dataclass(frozen=True)
class StoredSecret:
    table: str
    column: str
    id_column: str
    row_id: object
    value: str

    @property
    def token(self) -> str:
        return self.value.removeprefix(encryption.PREFIX)

    def encrypt_again(self) -> None:
        """Does nothing if a worker has written a new value meanwhile."""
        rotated = encryption.PREFIX + encryption.cipher().rotate(self.token).decode()
        names = map(Identifier, (self.table, self.column, self.id_column))
        update = SQL("UPDATE {0} SET {1} = %s WHERE {2} = %s AND {1} = %s").format(*names)
        tables.query(update, rotated, self.row_id, self.value)


def stored_secrets(schema: Schema) -> Iterator[StoredSecret]:
    for table, model in schema.tables.items():
        id_column = str(model._meta.pk.column)
        for column in schema.encrypted(table):
            names = map(Identifier, (id_column, column, table))
            select = SQL("SELECT {0}, {1} FROM {2} WHERE {1} <> ''").format(*names)
            for row_id, value in tables.query(select):
                yield StoredSecret(table, column, id_column, row_id, value)


def checks_for(keys: str, tokens: Iterable[str]) -> tuple[list[str], int]:
    """Returns a test value for each key in use, and how many tokens no key decrypts."""
    ciphers, used, unreadable = _ciphers(keys), set[Fernet](), 0
    for token in tokens:
        if cipher := _cipher_for(ciphers, token):
            used.add(cipher)
        else:
            unreadable += 1
    return [each.encrypt(b"").decode() for each in ciphers if each in used], unreadable


def can_decrypt(keys: str, checks: Iterable[str]) -> bool:
    ciphers = _ciphers(keys)
    return all(_cipher_for(ciphers, check) for check in checks)


def _ciphers(keys: str) -> list[Fernet]:
    try:
        return [Fernet(key.strip()) for key in keys.split(",") if keys]
    except ValueError:
        raise BackupError("TAILWATCH_ENCRYPTION_KEY must hold 32 bytes in base64.") from None


def _cipher_for(ciphers: list[Fernet], token: str) -> Fernet | None:
    for cipher in ciphers:
        with suppress(InvalidToken, ValueError):
            cipher.decrypt(token)
            return cipher
    return None
