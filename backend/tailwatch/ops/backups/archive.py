"""A zip file whose manifest gives the size and SHA-256 of each other member."""

import hashlib
import json
import lzma
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import IO, Literal

from pydantic import BaseModel, ValidationError, field_validator

from tailwatch.adapters.storage.base import check_key, chunks_of
from tailwatch.core.errors import TailwatchError
from tailwatch.core.validation import explain

VERSION = 1
MANIFEST = "manifest.json"
KEY = "encryption-key"
# Room for some five million files.
MAX_MANIFEST_BYTES = 2**30

_FORMAT = "tailwatch-backup"
# zipfile raises any of these for a damaged file.
_UNREADABLE = (
    *(zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError),
    *(NotImplementedError, RuntimeError, ValueError, OSError),
)


class BackupError(TailwatchError):
    pass


class Member(BaseModel):
    size: int
    sha256: str


class Table(Member):
    """In the text format of PostgreSQL's COPY, which has one line for each row."""

    columns: list[str]
    rows: int
    last_id: int | None = None


class Manifest(BaseModel):
    format: Literal["tailwatch-backup"] = "tailwatch-backup"
    version: Literal[1] = 1
    tailwatch: str
    created_at: datetime
    migrations: list[tuple[str, str]]
    """The migrations that had been applied, which define the tables."""
    tables: dict[str, Table]
    files: dict[str, Member] | None
    """By their keys in the artifact store. None if that was left out."""
    key_checks: list[str]
    """One encrypted test value for each key that the stored secrets use."""
    key: Member | None = None

    @field_validator("files")
    @classmethod
    def _stay_inside(cls, files: dict[str, Member] | None) -> dict[str, Member] | None:
        for key in files or {}:
            check_key(key)
        return files

    def members(self) -> dict[str, Member]:
        return {
            **{table_member(name): table for name, table in self.tables.items()},
            **{file_member(key): file for key, file in (self.files or {}).items()},
            **({KEY: self.key} if self.key else {}),
        }


def table_member(name: str) -> str:
    return f"database/{name}.tsv"


def file_member(key: str) -> str:
    return f"artifacts/{key}"


def checksum(chunks: Iterable[bytes], copy_to: IO[bytes] | None = None) -> Member:
    digest, size = hashlib.sha256(), 0
    for chunk in chunks:
        digest.update(chunk)
        size += len(chunk)
        if copy_to:
            copy_to.write(chunk)
    return Member(size=size, sha256=digest.hexdigest())


class Writer:
    """The manifest comes last, so an archive that was cut short has none."""

    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._zip = archive

    def add(self, name: str, chunks: Iterable[bytes]) -> Member:
        with self._zip.open(name, "w", force_zip64=True) as member:
            return checksum(chunks, copy_to=member)

    def finish(self, manifest: Manifest) -> None:
        self.add(MANIFEST, [manifest.model_dump_json(indent=1).encode()])


@contextmanager
def writing(file: IO[bytes]) -> Iterator[Writer]:
    # The database's snapshot is held meanwhile, so speed counts for more than size.
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        yield Writer(archive)


class Archive:
    """Opening one reads and checks all of it."""

    def __init__(self, file: IO[bytes]) -> None:
        try:
            self._zip = zipfile.ZipFile(file)
        except _UNREADABLE:
            raise BackupError("This is not a Tailwatch backup, or it was cut short.") from None
        self.manifest = self._read_manifest()
        for name, expected in self.manifest.members().items():
            found = checksum(self.chunks(name))
            if (found.size, found.sha256) != (expected.size, expected.sha256):
                raise _damaged(f"{name} does not match its checksum")

    @property
    def key(self) -> str:
        return b"".join(self.chunks(KEY)).decode().strip() if self.manifest.key else ""

    def chunks(self, name: str) -> Iterator[bytes]:
        try:
            with self._zip.open(name) as member:
                yield from chunks_of(member)
        except KeyError:
            raise _damaged(f"{name} is missing") from None
        except _UNREADABLE as error:
            raise _damaged(f"{name} cannot be read ({error})") from None

    def _read_manifest(self) -> Manifest:
        if MANIFEST not in self._zip.namelist():
            raise BackupError("This is not a Tailwatch backup, or it was cut short.")
        if self._zip.getinfo(MANIFEST).file_size > MAX_MANIFEST_BYTES:
            raise _damaged("its manifest is over 1 GiB")
        try:
            content = json.loads(b"".join(self.chunks(MANIFEST)))
        except (ValueError, RecursionError):
            raise _damaged("its manifest is not JSON") from None
        if not isinstance(content, dict) or content.get("format") != _FORMAT:
            raise BackupError("This is not a Tailwatch backup.")
        if (version := content.get("version")) != VERSION:
            raise BackupError(
                f"The backup's format has version {version}, and this Tailwatch reads {VERSION}. "
                "Restore it with the Tailwatch that made it, or a later one."
            )
        try:
            return Manifest.model_validate(content)
        except ValidationError as error:
            raise _damaged(f"its manifest is wrong at {explain(error.errors()[:1])}") from None


def _damaged(cause: str) -> BackupError:
    return BackupError(f"The backup is damaged: {cause}.")
