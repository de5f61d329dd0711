"""Files under keys, in a folder. A reader sees the old content or the new, never a part."""

import hashlib
import os
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO


@dataclass(frozen=True)
class Shelf:
    root: Path

    def path(self, key: str) -> Path:
        if any(part in ("", ".", "..") for part in key.split("/")):
            raise ValueError(f"not an artifact key: {key!r}")
        return self.root / key

    def put(self, key: str, chunks: Iterable[bytes]) -> None:
        path = self.path(key)
        with _written(path.parent, chunks) as partial:
            partial.replace(path)

    def put_by_digest(self, chunks: Iterable[bytes]) -> tuple[str, int]:
        """Returns the digest, which is its key, and the size."""
        with _written(self.root, chunks) as partial, partial.open("rb") as file:
            digest = f"sha256:{hashlib.file_digest(file, 'sha256').hexdigest()}"
            return digest, partial.replace(self.path(digest)).stat().st_size

    def open(self, key: str) -> IO[bytes] | None:
        try:
            return self.path(key).open("rb")
        except FileNotFoundError:
            return None

    def age_seconds(self, key: str) -> float | None:
        try:
            return time.time() - self.path(key).stat().st_mtime
        except FileNotFoundError:
            return None

    def remove(self, key: str) -> None:
        self.path(key).unlink(missing_ok=True)

    def keys_under(self, prefix: str) -> list[str]:
        return sorted(f"{prefix}/{path.name}" for path in self.path(prefix).glob("[!.]*"))

    def keep_newest(self, prefix: str, count: int) -> None:
        by_age = sorted(self.keys_under(prefix), key=lambda key: self.age_seconds(key) or 0)
        for key in by_age[count:]:
            self.remove(key)


@contextmanager
def _written(folder: Path, chunks: Iterable[bytes]) -> Iterator[Path]:
    folder.mkdir(parents=True, exist_ok=True)
    descriptor, name = tempfile.mkstemp(dir=folder, prefix=".")
    try:
        with os.fdopen(descriptor, "wb") as partial:
            partial.writelines(chunks)
            partial.flush()
            os.fsync(descriptor)
        yield Path(name)
    finally:
        with suppress(FileNotFoundError):
            Path(name).unlink()
