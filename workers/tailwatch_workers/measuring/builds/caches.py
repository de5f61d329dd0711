"""A build's `caches`: folders that last from one build to the next, and from lease to lease."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import PurePosixPath

from tailwatch.adapters.storage.base import StoreError
from tailwatch_workers.hosts.channel import HostError
from tailwatch_workers.hosts.host import CHUNK_BYTES, Host
from tailwatch_workers.measuring.common.context import BuildStore
from tailwatch_workers.measuring.common.file_transfer import pack, unpack

# A bisection builds many commits in a row, and a cache can be gigabytes.
SAVE_EVERY_SECONDS = 3600


def workshop_of(host: Host) -> PurePosixPath:
    """Beside the cached builds, so that it lasts as long as they do and is not evicted as one."""
    return host.places.beside_cache("workshop")


class Caches:
    def __init__(
        self,
        host: Host,
        names: Sequence[str],
        store: BuildStore | None,
        report: Callable[[str], None],
    ) -> None:
        self._host = host
        self._names = names
        # A host whose folders outlive the lease has no use for a copy.
        self._store = store if host.places.cache.is_relative_to(host.dir) else None
        self._report = report
        self.root = workshop_of(host) / "caches"
        self._changed = workshop_of(host) / "changed"

    @property
    def variables(self) -> dict[str, str]:
        return {f"CACHE_{name.upper()}": str(self.root / name) for name in self._names}

    def _key(self, name: str) -> str:
        return f"caches/{name}-{self._host.machine.arch.replace('/', '')[:20]}"

    def restore(self) -> None:
        host = self._host
        for name in self._names:
            host.write(self._changed / name, b"")
            if name in host.entries(self.root):
                continue
            if self._store and (archive := self._store.open(self._key(name))):
                self._report(f"Restoring the cache {name}")
                with archive:
                    self._at_worst_warn(name, partial(unpack, host, archive, self.root / name))
            host.shell("cache", 'mkdir -p "$1"', self.root / name)

    def save(self) -> None:
        store = self._store
        if not (self._names and store and store.writable):
            return
        for name in sorted(set(self._names) & set(self._host.entries(self._changed))):
            age = store.age_seconds(self._key(name))
            if age is None or age > SAVE_EVERY_SECONDS:
                self._report(f"Saving the cache {name}")
                self._at_worst_warn(name, partial(self._save, store, name))
                self._host.remove(self._changed / name)

    def _save(self, store: BuildStore, name: str) -> None:
        with pack(self._host, self.root / name) as archive:
            store.put(self._key(name), iter(partial(archive.read, CHUNK_BYTES), b""))

    def _at_worst_warn(self, name: str, move: Callable[[], None]) -> None:
        """A build without its cache is only slower."""
        try:
            move()
        except StoreError as error:
            self._report(f"Going on without a copy of the cache {name}: {error}")
        except HostError as error:
            if error.code not in ("failed", "too_large"):
                raise
            self._report(f"Going on without a copy of the cache {name}: {error}")
