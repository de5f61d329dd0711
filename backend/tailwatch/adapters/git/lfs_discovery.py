"""Finds a repository's Git LFS server and its credentials, as git-lfs's "Server Discovery" does."""

import base64
import os
import re
import shlex
import subprocess
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import httpx
from pydantic import BaseModel, ValidationError

from tailwatch.adapters.git.http import Address, parse_url, same_origin
from tailwatch.adapters.git.process import GitError, run_git
from tailwatch.adapters.git.remotes import SCP_LIKE, Remote, host_of, path_of
from tailwatch.adapters.git.repository import PROBE_TIMEOUT_SECONDS, printable

_SSH_URL = re.compile(r"(?:git\+)?ssh(?:\+git)?://([^/]+?)(?::(\d+))?(/.*)")
_COMMAND_NOT_FOUND = 127


class Reply(BaseModel):
    @classmethod
    def parse(cls, content: bytes, sender: str) -> Self:
        try:
            return cls.model_validate_json(content)
        except ValidationError:
            raise GitError(f"{sender} does not answer as a Git LFS server") from None


class Action(Reply):
    href: str = ""
    header: dict[str, str] | None = None


@dataclass(frozen=True)
class _SshAddress:
    """Two are equal if they are the same account on the same server."""

    destination: str
    port: str | None
    path: str = field(compare=False)


def find_endpoint(project: Remote, url: str, lfs_url: str | None) -> Address:
    """`url` is the project's repository or a submodule, and `lfs_url` is from its `.lfsconfig`."""
    ssh = _ssh_address(lfs_url or url)
    endpoint = parse_url(lfs_url) if lfs_url and not ssh else _default_endpoint(lfs_url or url)
    if ssh and ssh == _ssh_address(project.url) and (told := _authenticate(project, ssh)):
        return Address(parse_url(told.href, endpoint), is_own=True).with_headers(told.header)
    # With a query, the project's credentials could be posted to any route of its forge.
    if re.search(r"[?#]", str(endpoint)):
        raise GitError("the address of its server cannot have a query or a fragment")
    own = _default_endpoint(project.url) if host_of(project.url) else None
    is_own = own is not None and same_origin(own, endpoint)
    login = own if own and is_own and own.userinfo else endpoint
    headers = _basic(login.username, login.password) if login.userinfo else {}
    return Address(endpoint.copy_with(userinfo=b""), headers, is_own)


def stored_login(url: httpx.URL) -> dict[str, str]:
    """Asks the worker's git credential helpers for a login, as a fetch would."""
    question = f"url={url}\n\n".encode()
    try:
        answer = run_git(
            "credential", "fill", cwd=Path("/"), given=question, env={"GIT_ASKPASS": ""}
        )
    except GitError:
        return {}
    fields = dict(re.findall(r"(\w+)=(.*)", answer.decode(errors="replace")))
    return _basic(fields.get("username", ""), fields.get("password", ""))


def _basic(user: str, password: str) -> dict[str, str]:
    return {"authorization": f"Basic {base64.b64encode(f'{user}:{password}'.encode()).decode()}"}


def _default_endpoint(url: str) -> httpx.URL:
    if not url.startswith(("http://", "https://")):
        host = host_of(url) or ""
        url = f"https://{f'[{host}]' if ':' in host else host}/{path_of(url)}"
    return parse_url(f"{url.rstrip('/').removesuffix('.git')}.git/info/lfs")


def _ssh_address(url: str) -> _SshAddress | None:
    if whole := _SSH_URL.fullmatch(url):
        return _SshAddress(re.sub(r"[\[\]]", "", whole[1]), whole[2], whole[3])
    if "://" not in url and (start := SCP_LIKE.match(url)):
        return _SshAddress(re.sub(r"[\[\]]", "", start[0][:-1]), None, url[start.end() :])
    return None


def _authenticate(project: Remote, address: _SshAddress) -> Action | None:
    """Returns None if the server lacks the command. git-lfs also carries on then."""
    # A commit may have chosen the path, and the server's shell reads it.
    if not re.fullmatch(r"[\w~/][\w~/.+-]*", address.path):
        raise GitError(f"{printable(address.path)!r} is not a repository's path")
    port = ["-p", address.port] if address.port else []
    command = f"git-lfs-authenticate {address.path} download"
    with project.ssh() as files:
        ssh = shlex.split({**os.environ, **files.env}.get("GIT_SSH_COMMAND", "ssh"))
        try:
            done = subprocess.run(
                [*ssh, *port, "--", address.destination, command],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=PROBE_TIMEOUT_SECONDS,
                start_new_session=True,
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise GitError(f"ssh to {address.destination} gave no answer") from error
    said = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
    if done.returncode == _COMMAND_NOT_FOUND or re.search("git-lfs-authenticate:.*not found", said):
        return None
    if done.returncode:
        raise GitError(f"git-lfs-authenticate failed: {printable(said)}")
    return Action.parse(done.stdout, address.destination)
