"""Files too large for rows, such as logs. Every server process sees the same store."""

import secrets
from pathlib import Path

from django.conf import settings

from tailwatch.adapters.storage.base import Store, StoreError
from tailwatch.adapters.storage.filesystem import FolderStore

_LAYOUT = "v1"


def open_store(*folders: str) -> Store:
    place = str(settings.ARTIFACTS)
    if "://" not in place:
        return FolderStore(Path(place, _LAYOUT, *folders))
    # boto3 is slow to import, and most installations have no use for it here.
    from tailwatch.adapters.storage.s3 import S3Access, S3Store

    return S3Store.at("/".join([place.rstrip("/"), _LAYOUT, *folders]), S3Access(**settings.S3))


def put(key: str, content: bytes) -> None:
    open_store().put(key, [content])


def get(key: str) -> bytes:
    file = open_store().open(key)
    if file is None:
        raise FileNotFoundError(f"The artifact store has no {key}.")
    with file:
        return file.read()


def keys_under(prefix: str) -> list[str]:
    return open_store().keys_under(prefix)


def require_usable() -> None:
    """Writes, lists, reads and removes a file. Raises a StoreError that says what went wrong."""
    key = f"probes/{secrets.token_hex(8)}"
    put(key, key.encode())
    try:
        if key not in keys_under("probes") or get(key) != key.encode():
            raise StoreError(
                "The artifact store returned something other than what was written to it."
            )
    finally:
        open_store().remove(key)
