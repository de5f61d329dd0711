"""Files too large for rows, such as logs. Every server process sees the same store."""

import os
import tempfile
from pathlib import Path

from django.conf import settings

_LAYOUT = "v1"


def _path(key: str) -> Path:
    if any(part in ("", ".", "..") for part in key.split("/")):
        raise ValueError(f"not an artifact key: {key!r}")
    return Path(settings.ARTIFACTS, _LAYOUT, key)


def put(key: str, content: bytes) -> None:
    """A reader sees the old content or the new, never a part."""
    path = _path(key)
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=path.parent, prefix=".", delete=False) as partial:
        partial.write(content)
        partial.flush()
        os.fsync(partial.fileno())
    Path(partial.name).replace(path)


def get(key: str) -> bytes:
    return _path(key).read_bytes()


def keys_under(prefix: str) -> list[str]:
    return sorted(f"{prefix}/{path.name}" for path in _path(prefix).glob("[!.]*"))
