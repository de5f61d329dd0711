"""Files under keys, in a folder. A reader sees the old content or the new, never a part."""

import errno
import hashlib
import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from tailwatch.adapters.storage.base import Entry, Store, StoreError, StoreFullError, check_key
from tailwatch.core import full_disk

_UNFINISHED = "."
# Other errors, such as a broken connection, come from whatever gives the chunks.
_FOLDER_ERRORS = ("EACCES", "EPERM", "EROFS", "EIO", "ESTALE", "ENOTDIR", "EEXIST")


@dataclass(frozen=True)
class FolderStore(Store):
    root: Path

    def __str__(self) -> str:
        return str(self.root)

    def path(self, key: str) -> Path:
        return self.root / check_key(key)

    def put(self, key: str, chunks: Iterable[bytes]) -> None:
        path = self.path(key)
        with _store_errors(), _draft(path.parent, chunks) as partial:
            partial.replace(path)

    def put_by_digest(self, chunks: Iterable[bytes]) -> tuple[str, int]:
        with _store_errors(), _draft(self.root, chunks) as partial, partial.open("rb") as file:
            digest = f"sha256:{hashlib.file_digest(file, 'sha256').hexdigest()}"
            return digest, partial.replace(self.path(digest)).stat().st_size

    def open(self, key: str) -> IO[bytes] | None:
        with _store_errors(), suppress(FileNotFoundError):
            return self.path(key).open("rb")
        return None

    def entry(self, key: str) -> Entry | None:
        with _store_errors(), suppress(FileNotFoundError):
            status = self.path(key).stat()
            return Entry(key, status.st_size, status.st_mtime)
        return None

    def entries(self, prefix: str = "") -> Iterator[Entry]:
        for path in _files(self.path(prefix) if prefix else self.root):
            key = str(path.relative_to(self.root))
            if not path.name.startswith(_UNFINISHED) and (entry := self.entry(key)):
                yield entry

    def remove(self, key: str) -> None:
        with _store_errors():
            self.path(key).unlink(missing_ok=True)

    def remove_unfinished(self, begun_before: float) -> None:
        """Also deletes empty folders, since each run makes some of its own."""
        for folder, _, names in os.walk(self.root, topdown=False):
            for path in (Path(folder, name) for name in names if name.startswith(_UNFINISHED)):
                with _store_errors(), suppress(FileNotFoundError):
                    if path.stat().st_mtime < begun_before:
                        path.unlink()
            with suppress(OSError):
                if Path(folder) != self.root and Path(folder).stat().st_mtime < begun_before:
                    Path(folder).rmdir()


def _files(top: Path) -> Iterator[Path]:
    def refuse(error: OSError) -> None:
        # An unreadable folder must not look empty, or a backup would silently lack its files.
        if not isinstance(error, FileNotFoundError):
            raise error

    with _store_errors():
        for folder, _, names in os.walk(top, onerror=refuse):
            yield from (Path(folder, name) for name in names)


@contextmanager
def _store_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if full_disk.is_full(error):
            raise StoreFullError(f"The artifact store is full: {error.strerror}.") from error
        if errno.errorcode.get(error.errno or 0) in _FOLDER_ERRORS:
            raise StoreError(f"The artifact store cannot be used: {error.strerror}.") from error
        raise


@contextmanager
def _draft(folder: Path, chunks: Iterable[bytes]) -> Iterator[Path]:
    folder.mkdir(parents=True, exist_ok=True)
    descriptor, name = tempfile.mkstemp(dir=folder, prefix=_UNFINISHED)
    try:
        with os.fdopen(descriptor, "wb") as partial:
            partial.writelines(chunks)
            partial.flush()
            os.fsync(descriptor)
        yield Path(name)
    finally:
        Path(name).unlink(missing_ok=True)
