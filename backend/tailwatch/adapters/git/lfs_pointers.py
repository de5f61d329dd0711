"""The pointers that commits hold, and the folders in which their objects are kept."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Self

MAX_POINTER_BYTES = 1024

# An `eol` attribute may have changed the line ends, which git-lfs tolerates too.
_POINTER = re.compile(
    rb"\s*version https://(?:git-lfs|hawser)\.github\.com/spec/v1\s+"
    rb"(?P<extensions>(?:ext-\S+ \S+\s+)*)"
    rb"oid sha256:(?P<oid>[0-9a-f]{64})\s+size (?P<size>\d{1,18})\s*"
)


@dataclass(frozen=True)
class Pointer:
    oid: str
    size: int
    has_extensions: bool = False
    """Whether programs that the user has set up must turn the object into the file."""

    @classmethod
    def parse(cls, content: bytes) -> Self | None:
        found = _POINTER.fullmatch(content) if len(content) < MAX_POINTER_BYTES else None
        if found is None:
            return None
        return cls(found["oid"].decode(), int(found["size"]), bool(found["extensions"]))

    def path_in(self, git_dir: Path) -> Path:
        return objects_folder(git_dir) / self.oid[:2] / self.oid[2:4] / self.oid

    def is_in(self, git_dir: Path) -> bool:
        path = self.path_in(git_dir)
        return path.is_file() and path.stat().st_size == self.size


def objects_folder(git_dir: Path) -> Path:
    return git_dir / "lfs" / "objects"
