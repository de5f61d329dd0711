"""What a folder and a bucket have in common: files under keys, each written whole or not at all."""

import re
import time
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import IO

from tailwatch.core.errors import TailwatchError

CHUNK_BYTES = 2**20
BUCKET_ADDRESS = re.compile(
    r"s3://(?P<name>[a-z0-9][a-z0-9.-]{1,61}[a-z0-9])(?P<prefix>(/[\w=-][\w.=-]*)*)/?"
)


class StoreError(TailwatchError):
    """The store is full, unreachable or refuses access. No stored file was harmed."""


class StoreFullError(StoreError):
    pass


@dataclass(frozen=True)
class Entry:
    key: str
    size: int
    written_at: float


def check_location(place: str) -> str:
    if "://" in place and not BUCKET_ADDRESS.fullmatch(place):
        raise ValueError("must be a folder or s3://BUCKET/PREFIX")
    return place


def check_key(key: str) -> str:
    if "\0" in key or any(part in ("", ".", "..") for part in key.split("/")):
        raise ValueError(f"not an artifact key: {key!r}")
    return key


def chunks_of(file: IO[bytes]) -> Iterator[bytes]:
    while chunk := file.read(CHUNK_BYTES):
        yield chunk


class Store(ABC):
    @abstractmethod
    def put(self, key: str, chunks: Iterable[bytes]) -> None: ...

    @abstractmethod
    def put_by_digest(self, chunks: Iterable[bytes]) -> tuple[str, int]:
        """Returns the digest, which is its key, and the size."""

    @abstractmethod
    def open(self, key: str) -> IO[bytes] | None:
        """A file that can seek, and that a later write or removal does not disturb."""

    @abstractmethod
    def entry(self, key: str) -> Entry | None: ...

    @abstractmethod
    def entries(self, prefix: str = "") -> Iterator[Entry]:
        """Lists the files at any depth below the prefix, in no particular order."""

    @abstractmethod
    def remove(self, key: str) -> None: ...

    @abstractmethod
    def remove_unfinished(self, begun_before: float) -> None:
        """Deletes the partial files that killed writers left."""

    def age_seconds(self, key: str) -> float | None:
        entry = self.entry(key)
        return time.time() - entry.written_at if entry else None

    def keys_under(self, prefix: str) -> list[str]:
        return sorted(entry.key for entry in self.entries(prefix))

    def keep_newest(self, prefix: str, count: int) -> None:
        for entry in sorted(self.entries(prefix), key=lambda entry: -entry.written_at)[count:]:
            self.remove(entry.key)
