"""Checks of this machine's programs and disks, and of the artifact store."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from django.conf import settings

from tailwatch.adapters.storage import artifact_store
from tailwatch.core import resources
from tailwatch.core.errors import TailwatchError
from tailwatch.ops.doctor.outcomes import Outcomes, cause, ok, problem, warning

MIB = 2**20
FULL_BYTES = 100 * MIB
LOW_BYTES = 2048 * MIB
OWN_PROGRAMS = ("tailwatch-agent", "tailwatch-load", "tailwatch-test-server")
_INSTALL_AGAIN = "In a checkout, run `make install`; otherwise install Tailwatch again."


def check_programs() -> Outcomes:
    wanted = {
        "git": "Install git.",
        settings.TERRAFORM: "Install Terraform, or give its path in TAILWATCH_TERRAFORM.",
    }
    for name in OWN_PROGRAMS:
        try:
            wanted[str(resources.binary(name))] = _INSTALL_AGAIN
        except resources.MissingResourceError:
            yield problem(f"{name} is not installed.", _INSTALL_AGAIN)
    for program, remedy in wanted.items():
        if reason := why_unusable(program):
            yield problem(reason, remedy)
    if not (settings.FRONTEND / "index.html").is_file():
        yield problem("The dashboard is not built.", _INSTALL_AGAIN)
    yield ok("git, Terraform and Tailwatch's own programs run.")


def why_unusable(program: str) -> str | None:
    if not (path := shutil.which(program)):
        return f"{program} is not found."
    try:
        # Terraform would otherwise ask its maker for news of a later version.
        env = {"CHECKPOINT_DISABLE": "1"}
        subprocess.run(
            [path, "--version"], env=os.environ | env, capture_output=True, check=True, timeout=60
        )
    except (OSError, subprocess.SubprocessError) as error:
        return f"{program} does not run: {cause(error)}"
    return None


def check_disks() -> Outcomes:
    folders = {"TAILWATCH_HOME": Path(settings.HOME), "TMPDIR": Path(tempfile.gettempdir())}
    if "://" not in str(settings.ARTIFACTS):
        folders["TAILWATCH_ARTIFACTS"] = Path(settings.ARTIFACTS)
    room = []
    for variable, folder in folders.items():
        try:
            existing = next(each for each in (folder, *folder.parents) if each.exists())
            room.append(free := shutil.disk_usage(existing).free)
            if free >= FULL_BYTES:
                tempfile.TemporaryFile(dir=existing).close()
        except OSError as error:
            yield problem(
                f"Cannot write to {folder}: {error.strerror}.",
                f"Let this user write to it, or choose another folder with {variable}.",
            )
            continue
        if free < LOW_BYTES:
            yield (problem if free < FULL_BYTES else warning)(
                f"{folder} has {free // MIB} MiB free.",
                f"Free some space, or choose another folder with {variable}.",
            )
    yield ok(f"The fullest of Tailwatch's disks has {min(room, default=0) // 2**30} GiB free.")


def check_artifacts() -> Outcomes:
    try:
        artifact_store.require_usable()
    except (TailwatchError, OSError) as error:
        yield problem(cause(error), "Fix the artifact store, or correct TAILWATCH_ARTIFACTS.")
    else:
        yield ok("A file was written, read and removed.")
