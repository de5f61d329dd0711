"""Brings Git LFS objects into a project's mirror, through the batch API or from a folder.

The server does not run git-lfs, which connects wherever a commit's `.lfsconfig`, or the server that
it names, tells it to. Here each address goes through the project's guard, unless it is the
repository's own server, and only that server is given the project's credentials.
"""

import hashlib
import time
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar
from urllib.parse import unquote, urlsplit

from pydantic import BaseModel

from tailwatch.adapters.git.http import (
    Address,
    TransientError,
    Transport,
    UnauthorizedError,
    parse_url,
)
from tailwatch.adapters.git.lfs_discovery import Action, Reply, find_endpoint, stored_login
from tailwatch.adapters.git.lfs_pointers import Pointer, objects_folder
from tailwatch.adapters.git.process import GitError
from tailwatch.adapters.git.remotes import Remote, host_of
from tailwatch.adapters.git.repository import Repository, printable
from tailwatch.adapters.storage.base import chunks_of
from tailwatch.core.temporary import temporary_folder

BATCH_SIZE = 100
PARALLEL_DOWNLOADS = 8
RETRY_PAUSES_SECONDS = (0.5, 2)
MAX_REPLY_BYTES = 4 * 2**20
KEPT_UNUSED_SECONDS = 30 * 24 * 3600

_BATCH_HEADERS = dict.fromkeys(("Accept", "Content-Type"), "application/vnd.git-lfs+json")
_Result = TypeVar("_Result")


class _Problem(BaseModel):
    message: str = ""


class _Object(BaseModel):
    oid: str
    authenticated: bool | None = None
    actions: dict[str, Action] | None = None
    error: _Problem | None = None


class _Batch(Reply):
    objects: list[_Object]


def download(
    files: Mapping[Pointer, str], mirror: Repository, url: str, lfs_url: str | None
) -> None:
    """Downloads the objects that the mirror lacks. `files` gives each a name for errors.

    `url` is the project's repository or a submodule, and `lfs_url` is from its `.lfsconfig`.
    """
    assert mirror.remote is not None
    if host_of(url) and lfs_url and not host_of(lfs_url):
        raise GitError("a remote repository's .lfsconfig cannot name a folder on this machine")
    objects_folder(mirror.path).mkdir(parents=True, exist_ok=True)
    _remove_unused(mirror.path, files)
    with temporary_folder("lfs", mirror.path / "lfs") as scratch:
        store = _Store(files, mirror.path, scratch)
        for place in (url, lfs_url):
            if place and not host_of(place):
                store.copy_from(place)
        if not (missing := store.missing()):
            return
        if not host_of(lfs_url or url):
            raise GitError(
                f"the object of {files[missing[0]]!r} is not in {lfs_url or url}. "
                "Push it there, or run `git lfs fetch --all` there"
            )
        _Client(store, mirror.remote, Transport(mirror.remote.check_host)).fetch(url, lfs_url)


def _remove_unused(mirror: Path, wanted: Iterable[Pointer]) -> None:
    for pointer in wanted:
        if pointer.is_in(mirror):
            pointer.path_in(mirror).touch()
    for path in objects_folder(mirror).glob("*/*/*"):
        with suppress(FileNotFoundError):
            if path.stat().st_mtime < time.time() - KEPT_UNUSED_SECONDS:
                path.unlink()


@dataclass(frozen=True)
class _Store:
    files: Mapping[Pointer, str]
    mirror: Path
    scratch: Path

    def missing(self) -> list[Pointer]:
        return [pointer for pointer in self.files if not pointer.is_in(self.mirror)]

    def copy_from(self, url: str) -> None:
        folder = Path(unquote(urlsplit(url).path) if url.startswith("file:") else url)
        if missing := self.missing():
            with suppress(GitError):
                folder = Repository.containing(folder).git_dirs()[-1]
        for pointer in missing:
            if pointer.is_in(folder):
                with pointer.path_in(folder).open("rb") as file:
                    self.keep(pointer, chunks_of(file))

    def keep(self, pointer: Pointer, chunks: Iterable[bytes]) -> None:
        digest, draft = hashlib.sha256(), self.scratch / f"{pointer.oid}-{pointer.size}"
        with draft.open("wb") as file:
            for chunk in chunks:
                digest.update(chunk)
                file.write(chunk)
        if (digest.hexdigest(), draft.stat().st_size) != (pointer.oid, pointer.size):
            raise GitError(f"what arrived for {self.files[pointer]!r} does not match its pointer")
        pointer.path_in(self.mirror).parent.mkdir(parents=True, exist_ok=True)
        draft.replace(pointer.path_in(self.mirror))


@dataclass(frozen=True)
class _Client:
    store: _Store
    project: Remote
    transport: Transport

    def fetch(self, url: str, lfs_url: str | None) -> None:
        missing = self.store.missing()
        with ThreadPoolExecutor(PARALLEL_DOWNLOADS) as pool:
            for start in range(0, len(missing), BATCH_SIZE):
                pointers = missing[start : start + BATCH_SIZE]
                # The endpoint is found again for each batch, because a token from SSH expires.
                endpoint = find_endpoint(self.project, url, lfs_url)
                try:
                    sources = self._locate(endpoint, pointers)
                except UnauthorizedError:
                    if not endpoint.is_own or not (login := stored_login(endpoint.url)):
                        raise
                    sources = self._locate(endpoint.with_headers(login), pointers)
                list(pool.map(self._fetch_one, pointers, sources))

    def _locate(self, endpoint: Address, pointers: list[Pointer]) -> list[Address]:
        host = endpoint.url.host
        url = parse_url(f"{str(endpoint.url).rstrip('/')}/objects/batch")
        route = replace(endpoint, url=url).with_headers(_BATCH_HEADERS)
        objects = [{"oid": each.oid, "size": each.size} for each in pointers]
        body = {"operation": "download", "transfers": ["basic"], "objects": objects}
        reply = _retried(lambda: b"".join(self.transport.chunks(route, MAX_REPLY_BYTES, body)))
        answers = {each.oid: each for each in _Batch.parse(reply, host).objects}
        sources = []
        for pointer in pointers:
            answer = answers.get(pointer.oid, _Object(oid=pointer.oid))
            if not (action := (answer.actions or {}).get("download")):
                said = f" ({printable(answer.error.message)})" if answer.error else ""
                raise GitError(
                    f"the object of {self.store.files[pointer]!r} is not on {host}{said}. "
                    "Push it with `git lfs push --all`"
                )
            start = replace(endpoint, headers={}) if answer.authenticated else endpoint
            sources.append(start.redirected_to(action.href).with_headers(action.header))
        return sources

    def _fetch_one(self, pointer: Pointer, source: Address) -> None:
        _retried(lambda: self.store.keep(pointer, self.transport.chunks(source, pointer.size)))


def _retried(attempt: Callable[[], _Result]) -> _Result:
    for pause in RETRY_PAUSES_SECONDS:
        with suppress(TransientError):
            return attempt()
        time.sleep(pause)
    return attempt()
