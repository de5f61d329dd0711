"""Sandboxes a project's commands on hosts that share a machine with the server."""

import os
import stat
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Annotated, Self

from pydantic import AfterValidator, BaseModel, ValidationError

from tailwatch.core.errors import TailwatchError
from tailwatch.core.validation import explain
from tailwatch_workers.hosts.agent_replies import Sandbox
from tailwatch_workers.hosts.channel import HostError
from tailwatch_workers.hosts.host import Host
from tailwatch_workers.hosts.toolchains import HOME_FILES, private_environment, toolchain_paths

# These folders may hold files that only the server's user is meant to read.
_CONFIGURATION = ("/etc", "/usr/local/etc")
_ALWAYS_HIDDEN = ("/etc/tailwatch", "/sys/firmware", "/sys/kernel/debug", "/sys/kernel/tracing")
_CREDENTIAL_FILES = (
    "AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "AWS_WEB_IDENTITY_TOKEN_FILE",
    "GOOGLE_APPLICATION_CREDENTIALS", "GOOGLE_CREDENTIALS",
    "KUBECONFIG", "PGPASSFILE", "TF_CLI_CONFIG_FILE",
)  # fmt: skip
# This script runs in the sandbox, since earlier commands may have left symlinks in their home.
_LINK = """
while [ $# -gt 0 ]; do mkdir -p "${2%/*}"; ln -sfnT "$1" "$2" || true; shift 2; done
"""


def _absolute(path: Path) -> Path:
    if path.is_relative_to("~"):
        path = path.expanduser()
    if not path.is_absolute() or path.parent == path:
        raise ValueError("must start with / or ~/, and cannot be / itself")
    return path


_Paths = list[Annotated[Path, AfterValidator(_absolute)]]


class Confinement(BaseModel):
    """The sandbox settings in a fleet's variables. Only an administrator can set them."""

    confine: bool = True
    readable: _Paths = []
    writable: _Paths = []

    @classmethod
    def read(cls, variables: Mapping[str, object]) -> Self:
        try:
            return cls.model_validate(variables)
        except ValidationError as error:
            problems = explain(error.errors())
            raise TailwatchError(f"The fleet's variables are wrong: {problems}") from None

    def apply(self, host: Host, fleet: str, hidden: Iterable[Path] = ()) -> None:
        """Confine the host's later commands. `host.dir` becomes their folder inside the sandbox."""
        if not self.confine:
            host.confinement = "Not sandboxed, since the fleet's variable confine is false."
            return
        env, user_home = host.machine.env, Path.home()
        granted = {*self.readable, *self.writable}
        try:
            sandbox = host.confine(
                readable={*toolchain_paths(env, user_home), host.places.binaries, *self.readable},
                writable={*_lasting_folders(host), *self.writable},
                hidden={*hidden, *({user_home, *_private_files()} - granted)},
            )
        except HostError as error:
            if error.code != "cannot_confine":
                raise
            raise HostError(
                "This machine cannot sandbox builds to keep them away from the server's keys: "
                f"{error}. If every project on the fleet is trusted, an administrator can allow "
                f"that with: tailwatch fleet set {fleet} --var confine=false",
                "unsuitable",
            ) from error
        home = host.places.beside_cache("home")
        host.machine.env = private_environment(env, user_home, home, sandbox.tmp)
        host.confinement = _describe(sandbox)
        for name, text in HOME_FILES.items():
            host.write(home / name, text.encode())
        # Tools look for their configuration under $HOME.
        from_home = sorted(path for path in granted if user_home in path.parents)
        links = ((str(path), home / path.relative_to(user_home)) for path in from_home)
        if from_home:
            host.shell("home", _LINK, *(each for link in links for each in link))


def _lasting_folders(host: Host) -> list[Path]:
    """Create the project's folders that outlive the lease, which confined commands cannot do."""
    places = host.places
    if places.cache.is_relative_to(host.dir):
        return []
    folders = list(map(Path, [places.cache, *map(places.beside_cache, ("workshop", "home"))]))
    for folder in folders:
        folder.mkdir(parents=True, exist_ok=True)
    return folders


def _private_files() -> Iterator[Path]:
    yield from map(Path, [*_ALWAYS_HIDDEN, tempfile.gettempdir()])
    credentials = (os.getenv(name, "") for name in _CREDENTIAL_FILES)
    yield from (Path(path) for path in credentials if os.path.isfile(path))  # noqa: PTH113
    for folder in _CONFIGURATION:
        yield from _not_for_everyone(folder)


def _not_for_everyone(folder: str) -> Iterator[Path]:
    """Files that are not world-readable, or that we own, since a command could chmod those."""
    try:
        entries = {each.path: each.stat(follow_symlinks=False) for each in os.scandir(folder)}
    except OSError:
        return
    for path, entry in entries.items():
        is_ours = entry.st_uid == os.geteuid() != 0 and not stat.S_ISLNK(entry.st_mode)
        if is_ours or not entry.st_mode & stat.S_IROTH:
            yield Path(path)
        elif stat.S_ISDIR(entry.st_mode):
            yield from _not_for_everyone(path)


def _describe(sandbox: Sandbox) -> str:
    if sandbox.why_no_namespace:
        sentences = [
            f"Sandboxed by Landlock alone, with no mount namespace ({sandbox.why_no_namespace}).",
            "Commands have $TMPDIR but no /tmp or /dev/shm, and can change the modes of the "
            "server's files.",
        ]
    else:
        sentences = ["Sandboxed by Landlock and a mount namespace."]
    if not sandbox.allows_unix_sockets:
        sentences.append("Commands cannot make Unix sockets on this kernel.")
    if not sandbox.limits_signals:
        sentences.append("Before Linux 6.12, commands can send signals to the server.")
    return " ".join(sentences)
