"""Runs Terraform on one lease. State is in PostgreSQL, so any worker can destroy any lease."""

import json
import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tailwatch import resources
from tailwatch.errors import TailwatchError

DEADLINE_MS = 30 * 60 * 1000
# Time for Terraform to save its state when it is interrupted.
GRACE_MS = 30_000
ERROR_LINES = 30
STATE_SCHEMA = "terraform_state"

_QUIET = ("-no-color", "-input=false", "-lock-timeout=60s")


class TerraformError(TailwatchError):
    pass


@dataclass(frozen=True)
class Terraform:
    executable: str
    directory: Path
    workspace: str
    env: Mapping[str, str]

    def apply(self) -> dict[str, object]:
        """Returns the module's outputs."""
        self._run("apply", "-auto-approve", *_QUIET)
        outputs = json.loads(self._run("output", "-json"))
        return {name: output["value"] for name, output in outputs.items()}

    def destroy(self) -> None:
        self._run("destroy", "-auto-approve", *_QUIET)
        self._run("workspace", "select", "default")
        self._run("workspace", "delete", "-no-color", "-lock-timeout=60s", self.workspace)

    def initialize(self) -> None:
        self._run("init", *_QUIET)
        try:
            self._run("workspace", "select", "-no-color", self.workspace)
        except TerraformError:
            self._run("workspace", "new", "-no-color", "-lock-timeout=60s", self.workspace)

    def _run(self, *arguments: str) -> str:
        supervisor = [
            *(str(resources.binary("tailwatch-agent")), "supervise", "--until-stdin-closes"),
            *(f"--deadline-ms={DEADLINE_MS}", f"--grace-ms={GRACE_MS}"),
            *("--stop-signal=INT", "--signal-main-only", "--"),
        ]
        # The pipe ties Terraform to this worker: an orphan would hold the state's lock.
        read_end, write_end = os.pipe()
        try:
            done = subprocess.run(
                [*supervisor, self.executable, *arguments],
                cwd=self.directory,
                env=self.env,
                stdin=read_end,
                capture_output=True,
                text=True,
                errors="replace",
            )
        finally:
            os.close(read_end)
            os.close(write_end)
        if done.returncode:
            tail = "\n".join((done.stderr or done.stdout).strip().splitlines()[-ERROR_LINES:])
            raise TerraformError(f"terraform {arguments[0]} failed.\n{tail}")
        return done.stdout


@contextmanager
def terraform_for(
    executable: str,
    module: Path,
    variables: Mapping[str, object],
    workspace: str,
    database_env: Mapping[str, str],
) -> Iterator[Terraform]:
    """A scratch copy of the module, with the backend that modules leave out."""
    if not module.is_dir():
        raise TerraformError(f"There is no Terraform module at {module}.")
    with tempfile.TemporaryDirectory(prefix="tailwatch-terraform-") as scratch:
        directory = Path(scratch, "module")
        shutil.copytree(module, directory, ignore=shutil.ignore_patterns(".terraform"))
        backend = {"terraform": {"backend": {"pg": {"schema_name": STATE_SCHEMA}}}}
        (directory / "tailwatch_backend.tf.json").write_text(json.dumps(backend))
        (directory / "tailwatch.auto.tfvars.json").write_text(json.dumps(variables))
        inherited = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith("TAILWATCH_") and name not in ("TF_WORKSPACE", "TF_DATA_DIR")
        }
        env = inherited | dict(database_env) | {"CHECKPOINT_DISABLE": "1", "TF_IN_AUTOMATION": "1"}
        terraform = Terraform(executable, directory, workspace, env)
        terraform.initialize()
        yield terraform
