"""Tells whether a step's inputs have changed. Unlike make, it notices a deleted file."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

_OUTPUT_FOLDERS = {"node_modules", "dist", "target", "__pycache__"}


def source_files(path: Path) -> Iterator[Path]:
    """The file itself, or those below the folder, without hidden files and build output."""
    if path.is_file():
        yield path
    for parent, folders, names in os.walk(path):
        folders[:] = sorted(f for f in folders if f[0] != "." and f not in _OUTPUT_FOLDERS)
        yield from (Path(parent, name) for name in sorted(names) if name[0] != ".")


class Stamp:
    """The inputs are read now, so an edit made while the step runs leaves it stale."""

    def __init__(self, path: Path, inputs: Sequence[Path]) -> None:
        digest = hashlib.sha256()
        for file in (file for source in inputs for file in source_files(source)):
            digest.update(os.fsencode(file) + hashlib.sha256(file.read_bytes()).digest())
        self._path = path
        self._digest = digest.hexdigest()

    def stale(self) -> bool:
        return not self._path.exists() or self._path.read_text() != self._digest

    def record(self) -> None:
        self._path.write_text(self._digest)
