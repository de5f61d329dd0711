"""A commit's files together with its submodules', which `git archive` leaves out."""

import fcntl
import hashlib
import re
import tarfile
import tempfile
from dataclasses import dataclass
from pathlib import Path

from tailwatch.errors import TailwatchError
from tailwatch.git import GitError, Repository
from tailwatch.remotes import SCP_LIKE, Remote, host_of, without_credentials

MAX_SUBMODULES = 200
MAX_DEPTH = 8

# What a worker's own account could otherwise offer to a host that a commit names.
_ANONYMOUS_SETTINGS = {"credential.helper": "", "http.extraHeader": "", "http.cookieFile": ""}
_ANONYMOUS_ENV = {
    "GIT_ASKPASS": "",
    "GIT_SSH_COMMAND": "ssh -F /dev/null -o BatchMode=yes -o PreferredAuthentications=none",
}


def write_source(repository: Repository, commit: str, destination: Path) -> None:
    """A tar of the commit, with each submodule in its place."""
    repository.write_archive(commit, destination)
    if repository.gitlinks(commit):
        origin = repository.remote.url if repository.remote else repository.origin()
        with tempfile.TemporaryDirectory() as scratch, tarfile.open(destination, "a") as archive:
            packer = _Packer(repository, origin, archive, Path(scratch))
            packer.add_submodules(repository, commit, origin, "", 1)


def resolve_url(parent: str, url: str) -> str:
    """As git does: `../x` is beside the parent, whether that is a URL, `host:path` or a folder."""
    if not url.startswith(("./", "../")):
        return url
    if server := re.match(r"[a-z+]+://[^/]*", parent):
        root, path = f"{server[0]}/", parent[server.end() + 1 :]
    else:
        start = SCP_LIKE.match(parent)
        root, path = (start[0], parent[start.end() :]) if start else ("", parent)
    parts = path.rstrip("/").split("/") if path else []
    for part in url.split("/"):
        if part == "..":
            if not parts:
                raise GitError(f"{url} leads out of {without_credentials(parent)}")
            parts.pop()
        elif part != ".":
            parts.append(part)
    return root + "/".join(parts)


def with_credentials_of(origin: str, url: str) -> str:
    """Only for the same scheme, host and port: anything else may be somebody else's server."""
    login = re.match(r"(https?://)([^/]*@)([^/]*)", origin)
    if login and url.lower().startswith(f"{login[1]}{login[3]}/".lower()):
        return login[1] + login[2] + url[len(login[1]) :]
    return url


@dataclass
class _Packer:
    top: Repository
    origin: str
    archive: tarfile.TarFile
    scratch: Path
    count: int = 0

    def add_submodules(
        self, parent: Repository, commit: str, parent_url: str, prefix: str, depth: int
    ) -> None:
        links = parent.gitlinks(commit)
        for name, settings in parent.submodule_settings(commit).items() if links else ():
            path = settings.get("path", "").rstrip("/")
            if path not in links or settings.get("update") == "none":
                continue
            self.count += 1
            if self.count > MAX_SUBMODULES or depth > MAX_DEPTH:
                raise GitError(
                    f"there are more than {MAX_SUBMODULES} submodules or {MAX_DEPTH} levels of them"
                )
            try:
                url = resolve_url(parent_url, settings.get("url", ""))
                found = self._checked_out(parent, name, links[path]) or self._fetch(
                    url, parent_url, links[path]
                )
                self._append(found, links[path], f"{prefix}{path}/")
            except (TailwatchError, ValueError) as error:
                raise GitError(f"submodule {prefix + path!r}: {error}") from error
            self.add_submodules(found, links[path], url, f"{prefix}{path}/", depth + 1)

    def _checked_out(self, parent: Repository, name: str, commit: str) -> Repository | None:
        """A user's own clone of it, which may have commits that were never pushed."""
        if self.top.remote or name.startswith("/") or ".." in name.split("/"):
            return None
        clones = (Repository(folder / "modules" / name) for folder in parent.git_dirs())
        return next((clone for clone in clones if clone.has(commit)), None)

    def _fetch(self, url: str, parent_url: str, commit: str) -> Repository:
        if not url or re.search(r"[\x00-\x1f\x7f]", url):
            raise GitError("its url is missing or malformed")
        if host_of(url) is None and host_of(parent_url) is not None:
            raise GitError("a remote repository cannot name a folder on this machine")
        # A mirror keeps them for the next build. A user's checkout is never written to.
        store = self.top.path / "submodules" if self.top.remote else self.scratch
        name = hashlib.sha256(without_credentials(url).encode(errors="replace")).hexdigest()[:24]
        copy = Repository(store / name)
        copy.path.mkdir(parents=True, exist_ok=True)
        with (copy.path / "fetch.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not copy.has(commit):
                self._download(copy, url, commit)
        return copy

    def _download(self, copy: Repository, url: str, commit: str) -> None:
        remote, host = self.top.remote, host_of(url)
        if remote and host and host != host_of(self.origin):
            if remote.check_host:
                remote.check_host(host)
            copy.fetch_commit(url, commit, _ANONYMOUS_SETTINGS, _ANONYMOUS_ENV)
            return
        with (remote or Remote(self.origin)).ssh() as ssh:
            copy.fetch_commit(with_credentials_of(self.origin, url), commit, {}, ssh.env)

    def _append(self, repository: Repository, commit: str, prefix: str) -> None:
        part = self.scratch / "part.tar"
        repository.write_archive(commit, part, prefix)
        with tarfile.open(part) as source:
            for member in source:
                self.archive.addfile(member, source.extractfile(member) if member.isreg() else None)
