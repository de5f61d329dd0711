"""Files too large for rows, such as logs. Every server process sees the same store."""

from pathlib import Path

from django.conf import settings

from tailwatch.shelf import Shelf

_LAYOUT = "v1"


def shelf(*folders: str) -> Shelf:
    return Shelf(Path(settings.ARTIFACTS, _LAYOUT, *folders))


def put(key: str, content: bytes) -> None:
    shelf().put(key, [content])


def get(key: str) -> bytes:
    return shelf().path(key).read_bytes()


def keys_under(prefix: str) -> list[str]:
    return shelf().keys_under(prefix)
