"""Builds, cached on the host by commit, recipe and machine image."""

import hashlib
import json
import tempfile
from collections.abc import Callable
from functools import cached_property
from pathlib import Path, PurePosixPath

from tailwatch.git import GitError
from tailwatch.spec.model import Build
from tailwatch.spec.quantities import SECOND
from tailwatch.submodules import write_source
from tailwatch_workers.hosts.host import Host
from tailwatch_workers.measuring.failures import CommitError
from tailwatch_workers.measuring.setups import set_up, setup_recipe
from tailwatch_workers.measuring.sources import Source

# Enough for a bisection of thousands of commits.
CACHED_BUILDS = 24

_NO_BUILD = Build(run=":")
_BUILT = "built"
_TOOLCHAIN_VARIABLES = (
    *("CC", "CXX", "CFLAGS", "CXXFLAGS", "CPPFLAGS", "LDFLAGS"),
    *("RUSTFLAGS", "RUSTUP_TOOLCHAIN", "GOFLAGS", "JAVA_HOME"),
)
# A baseline cached before a compiler's upgrade would otherwise be blamed on the next commit.
_DESCRIBE_TOOLCHAIN = """
for tool in cc c++ clang ld go java node python3; do
  if path=$(command -v "$tool"); then stat -L -c '%n %s %Y' "$path"; fi
done
rustc --version 2>/dev/null || true
"""
# It builds in its final place, since outputs such as virtual environments hold their own path.
_BUILD = f"""
mkdir -p "$1"; cd "$1"
exec 9>lock; flock 9
if [ -e {_BUILT} ]; then exit 0; fi
if [ -e tree ]; then chmod -R u+w tree; rm -rf tree; fi
mkdir tree; tar -xf "$2" -C tree --no-same-owner; rm "$2"
(cd tree && exec /bin/sh -ec "$3" 9>&-)
touch {_BUILT}
"""


class Builds:
    def __init__(self, host: Host, report: Callable[[str], None]) -> None:
        self._host = host
        self._report = report

    @cached_property
    def _image(self) -> list[object]:
        machine = self._host.machine
        flags = [machine.env.get(name) for name in _TOOLCHAIN_VARIABLES]
        toolchain = self._host.shell("toolchain", _DESCRIBE_TOOLCHAIN)
        return [machine.arch, machine.cpu_model, machine.os_image, toolchain, flags]

    def tree_of(self, source: Source) -> PurePosixPath:
        """The folder that holds the commit, built. A build already under way is joined."""
        recipe = source.spec.build or _NO_BUILD
        if set_up(self._host, source, self._report):
            vars(self).pop("_image", None)  # It may have installed a compiler.
        parts = [source.commit, setup_recipe(source), recipe.run, recipe.env, self._image]
        identity = json.dumps(parts, sort_keys=True)
        folder = self._host.places.cache / hashlib.sha256(identity.encode()).hexdigest()[:24]
        if _BUILT in self._host.entries(folder):
            self._host.shell("touch", 'touch "$1"', folder)
            return folder / "tree"

        name = f"build-{folder.name}"
        self._report(f"Building {source.commit[:10]}")
        if not self._host.is_running(name):
            self._evict()
            self._start(name, source, recipe, folder)
        while (status := self._host.wait(name, 30 * SECOND)).state == "running":
            self._report(f"Still building {source.commit[:10]}")
        if status.code != 0:
            log = self._host.log_tail(self._host.log_path(name))
            self._host.remove(folder)
            raise CommitError(source.commit, f"the build {status.ending()}", log)
        return folder / "tree"

    def _start(self, name: str, source: Source, recipe: Build, folder: PurePosixPath) -> None:
        remote_archive = self._host.dir / f"{name}.tar"
        with tempfile.TemporaryDirectory() as scratch:
            archive = Path(scratch, "source.tar")
            try:
                write_source(source.repository, source.commit, archive)
            except GitError as error:
                raise CommitError(source.commit, str(error).rstrip(".")) from error
            with archive.open("rb") as stream:
                self._host.write(remote_archive, stream)
        self._host.spawn(
            name,
            ["/bin/sh", "-ec", _BUILD, "build", folder, remote_archive, recipe.run],
            # The ceiling keeps a build's git commands out of any repository above the cache.
            env={"TAILWATCH_COMMIT": source.commit, "GIT_CEILING_DIRECTORIES": str(folder)}
            | recipe.env,
            deadline_ns=recipe.timeout,
            detached=True,
        )

    def _evict(self) -> None:
        cache = self._host.places.cache
        for name in self._host.entries(cache)[CACHED_BUILDS - 1 :]:
            self._host.remove(cache / name)
