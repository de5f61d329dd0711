"""Temporary folders that are removed however their process ends, `kill -9` included.

A small shell waits beside each folder, and removes it when its pipe from this process closes. If
that shell is killed too, the folder's lock is free, so the next command removes it.

A single file needs none of this: `tempfile.TemporaryFile` has no name, so nothing can be left.
"""

import fcntl
import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from tailwatch.core import resources

AGENT = "agent"
"""The purpose of a folder in which an agent starts processes. They are stopped before it goes."""

_PREFIX = "tailwatch-"
_LOCK = "tailwatch.lock"
_CONTENT = "files"

# The lock goes last, so that a removal that is interrupted is repeated. Tools such as Go make
# read-only folders, and a killed process's child may still be writing, so `rm` is retried.
_REMOVE = f"""
trap '' HUP INT TERM
folder=$1; shift
read -r _
"$@"
for pause in 0 0 1 2 4; do
  sleep $pause
  rm -rf "$folder/{_CONTENT}" && exec rm -rf "$folder"
  chmod -R u+rwx "$folder"
done
"""


@contextmanager
def temporary_folder(purpose: str, parent: Path | None = None) -> Iterator[Path]:
    """An empty folder that only this user can enter. `purpose` is a word for its name."""
    remove_abandoned(parent)
    folder = Path(tempfile.mkdtemp(prefix=f"{_PREFIX}{purpose}-", dir=parent)).absolute()
    with ExitStack() as stack:
        stack.callback(_remove_if_left, folder)
        # It gets its name only once it is held, or another command could take it for abandoned.
        lock = stack.enter_context((folder / "new.lock").open("wb"))
        fcntl.flock(lock, fcntl.LOCK_EX)
        remover = _start_remover(folder, lock.fileno())
        stack.callback(remover.communicate, b"\n")
        Path(lock.name).rename(folder / _LOCK)
        (folder / _CONTENT).mkdir(0o700)
        yield folder / _CONTENT


def remove_abandoned(parent: Path | None = None) -> None:
    """Remove this user's temporary folders whose process is gone."""
    for folder in Path(parent or tempfile.gettempdir()).absolute().glob(f"{_PREFIX}*"):
        # One that is in use, that is not ours or that has just gone raises an error here.
        with suppress(OSError):
            if folder.is_symlink() or folder.lstat().st_uid != os.geteuid():
                continue
            with (folder / _LOCK).open("r+b") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                _remove_if_left(folder)


def _remove_if_left(folder: Path) -> None:
    if folder.exists():
        _start_remover(folder).communicate(b"\n")


def _start_remover(folder: Path, *locks: int) -> subprocess.Popen[bytes]:
    stop: list[str | Path] = []
    if folder.name.startswith(f"{_PREFIX}{AGENT}-"):
        stop = [resources.binary("tailwatch-agent"), "clean", "--dir", folder / _CONTENT]
    return subprocess.Popen(
        ["/bin/sh", "-c", _REMOVE, "tailwatch-remove", folder, *stop],
        cwd="/",
        env={**os.environ, "PATH": f"{os.environ.get('PATH', '')}:{os.defpath}".lstrip(":")},
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        pass_fds=locks,
        # A signal to the command's whole process group must not reach it.
        start_new_session=True,
    )
