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

from tailwatch.adapters.storage.base import Entry, Store, StoreError, StoreFullError, checked
from tailwatch.core import full_disk

_UNFINISHED = "."
# Other errors, such as a broken connection, come from whatever gives the chunks.
_OF_A_FOLDER = (
    *(errno.EACCES, errno.EPERM, errno.EROFS, errno.EIO),
    *(errno.ESTALE, errno.ENOTDIR, errno.EEXIST),
)


@dataclass(frozen=True)
class FolderStore(Store):
    root: Path

    def __str__(self) -> str:
        return str(self.root)

    def path(self, key: str) -> Path:
        return self.root / checked(key)

    def put(self, key: str, chunks: Iterable[bytes]) -> None:
        path = self.path(key)
        with _explained(), _written(path.parent, chunks) as partial:
            partial.replace(path)

    def put_by_digest(self, chunks: Iterable[bytes]) -> tuple[str, int]:
        with _explained(), _written(self.root, chunks) as partial, partial.open("rb") as file:
            digest = f"sha256:{hashlib.file_digest(file, 'sha256').hexdigest()}"
            return digest, partial.replace(self.path(digest)).stat().st_size

    def open(self, key: str) -> IO[bytes] | None:
        with _explained(), suppress(FileNotFoundError):
            return self.path(key).open("rb")
        return None

    def entry(self, key: str) -> Entry | None:
        with _explained(), suppress(FileNotFoundError):
            status = self.path(key).stat()
            return Entry(key, status.st_size, status.st_mtime)
        return None

    def entries(self, prefix: str = "") -> Iterator[Entry]:
        for path in _files(self.path(prefix) if prefix else self.root):
            key = str(path.relative_to(self.root))
            if not path.name.startswith(_UNFINISHED) and (entry := self.entry(key)):
                yield entry

    def remove(self, key: str) -> None:
        with _explained():
            self.path(key).unlink(missing_ok=True)

    def remove_unfinished(self, begun_before: float) -> None:
        """Empty folders go too, since each run has some of its own."""
        for folder, _, names in os.walk(self.root, topdown=False):
            for path in (Path(folder, name) for name in names if name.startswith(_UNFINISHED)):
                with _explained(), suppress(FileNotFoundError):
                    if path.stat().st_mtime < begun_before:
                        path.unlink()
            with suppress(OSError):
                if Path(folder) != self.root and Path(folder).stat().st_mtime < begun_before:
                    Path(folder).rmdir()


def _files(top: Path) -> Iterator[Path]:
    def refuse(error: OSError) -> None:
        # A folder that cannot be read must not pass for an empty one, least of all in a backup.
        if not isinstance(error, FileNotFoundError):
            raise error

    with _explained():
        for folder, _, names in os.walk(top, onerror=refuse):
            yield from (Path(folder, name) for name in names)


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if full_disk.is_full(error):
            raise StoreFullError(f"The artifact store is full: {error.strerror}.") from error
        if error.errno in _OF_A_FOLDER:
            raise StoreError(f"The artifact store cannot be used: {error.strerror}.") from error
        raise


@contextmanager
def _written(folder: Path, chunks: Iterable[bytes]) -> Iterator[Path]:
    folder.mkdir(parents=True, exist_ok=True)
    descriptor, name = tempfile.mkstemp(dir=folder, prefix=_UNFINISHED)
    try:
        with os.fdopen(descriptor, "wb") as partial:
            partial.writelines(chunks)
            partial.flush()
            os.fsync(descriptor)
        yield Path(name)
    finally:
        with suppress(FileNotFoundError):
            Path(name).unlink()
