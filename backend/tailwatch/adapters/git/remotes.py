"""A repository's address, and the credentials that open it."""

import re
import shlex
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self
from urllib.parse import quote, unquote, urlsplit

from tailwatch.core.temporary import temporary_folder

SCP_LIKE = re.compile(r"(?:[^/@]+@)?(\[[^\]/]+\]|[^/:]+):(?!//)")
_CREDENTIALS = re.compile(r"(?<=://)[^/\s]*@")
_CREDENTIAL_HELPER = '!printf "password=%s\\n" "$TAILWATCH_GIT_PASSWORD"; :'


def without_credentials(text: str) -> str:
    return _CREDENTIALS.sub("", text)


def with_token(url: str, token: str) -> str:
    """GitHub and GitLab take any name beside an access token. A deploy token is NAME:TOKEN."""
    login = quote(token if ":" in token else f"x-access-token:{token}", safe=":")
    return without_credentials(url).replace("://", f"://{login}@", 1) if token else url


def host_of(url: str) -> str | None:
    """Returns None for a folder on this machine."""
    if scp_like := SCP_LIKE.match(url):
        return scp_like[1].strip("[]").lower()
    return urlsplit(url).hostname if "://" in url and not url.startswith("file:") else None


def path_of(url: str) -> str:
    """The repository's path on its server, such as `team/shop`."""
    scp_like = SCP_LIKE.match(url)
    path = url[scp_like.end() :] if scp_like else urlsplit(url).path
    return path.strip("/").removesuffix(".git")


@dataclass(frozen=True)
class Login:
    """How git gets an HTTP address's credentials without their showing in any arguments.

    Git passes a remote's URL to its helper program as an argument, which every user can read.
    """

    url: str
    settings: dict[str, str] = field(default_factory=dict, repr=False)
    env: dict[str, str] = field(default_factory=dict, repr=False)

    @classmethod
    def taken_from(cls, url: str) -> Self:
        found = re.match(r"(https?://)([^/]*)@([^/]*)", url)
        if found is None:
            return cls(url)
        origin = found[1] + found[3]
        user, _, password = (unquote(part) for part in found[2].partition(":"))
        # With only a name, the machine's own helpers are still asked for the password first.
        settings = {"credential.helper": ""} if password else {}
        settings[f"credential.{origin}.username"] = user
        settings[f"credential.{origin}.helper"] = _CREDENTIAL_HELPER
        return cls(origin + url[found.end() :], settings, {"TAILWATCH_GIT_PASSWORD": password})


@dataclass(frozen=True)
class SshFiles:
    env: dict[str, str]
    known_hosts: Path


@dataclass(frozen=True)
class Remote:
    url: str = field(repr=False)
    """It may hold a token."""
    deploy_key: str = field(default="", repr=False)
    known_hosts: str = ""
    check_host: Callable[[str], Sequence[str]] | None = None
    """Resolves a host, and raises a TailwatchError if commits may not refer to it."""

    @contextmanager
    def ssh(self) -> Iterator[SshFiles]:
        """With no known hosts yet, the first key is trusted and written to that file."""
        with temporary_folder("ssh") as folder:
            key, known_hosts = Path(folder, "key"), Path(folder, "known_hosts")
            key.touch(0o600)
            key.write_text(self.deploy_key)
            known_hosts.write_text(self.known_hosts)
            options = {
                "BatchMode": "yes",
                "IdentitiesOnly": "yes",
                "IdentityAgent": "none",
                "UserKnownHostsFile": f'"{known_hosts}"',
                "GlobalKnownHostsFile": "none",
                "UpdateHostKeys": "no",
                "ConnectTimeout": "20",
                "ServerAliveInterval": "20",
                "StrictHostKeyChecking": "yes" if self.known_hosts else "accept-new",
            }
            argv = ["ssh", "-F", "none", "-i", str(key)]
            argv += [f"-o{name}={value}" for name, value in options.items()]
            env = {"GIT_SSH_COMMAND": shlex.join(argv)} if self.deploy_key else {}
            yield SshFiles(env, known_hosts)
