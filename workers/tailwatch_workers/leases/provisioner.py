"""Makes and unmakes one lease's resources, by what the lease has recorded."""

import shutil
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

from django.conf import settings

from tailwatch import disks, resources
from tailwatch.errors import TailwatchError
from tailwatch.fleets.models import Lease, LeaseState, Tool
from tailwatch_workers.hosts.redacting import Redactor
from tailwatch_workers.leases import state
from tailwatch_workers.leases.connecting import await_teardowns, clean
from tailwatch_workers.leases.leftovers import remove_leftovers
from tailwatch_workers.leases.stations import work_root
from tailwatch_workers.leases.terraform import Report, Terraform, TerraformError, terraform_for


def scratch_root() -> Path:
    return Path(settings.HOME, "terraform")


class Provisioner:
    def __init__(self, lease: Lease, report: Report) -> None:
        self._lease = lease
        self._report = report
        self._secrets = [lease.variables, lease.host_private_key]
        self._scratch = scratch_root() / str(lease.id)
        self.redact = Redactor(self._secrets)

    def apply(self) -> dict[str, object]:
        with self._terraform() as terraform:
            return terraform.apply()

    def destroy(self) -> None:
        lease = self._lease
        if lease.teardown_seconds:
            await_teardowns(lease)
        # Machines that outlive the lease must be left as they were found.
        for warning in clean(lease) if lease.outputs else []:
            self._report(self.redact(warning))
        if not state.drop_if_empty(lease.id):
            if lease.state != LeaseState.READY:
                # A VM outside the state would keep its network from being destroyed.
                self.remove_leftovers()
            with self._terraform() as terraform:
                terraform.destroy()
            self.remove_leftovers()
            if not state.drop_if_empty(lease.id):
                raise TerraformError("Terraform's state still lists resources.")
        elif lease.state == LeaseState.FAILED:
            # Bad variables or credentials made nothing, and must not hold a place for ever.
            with suppress(TailwatchError):
                self.remove_leftovers()
        else:
            self.remove_leftovers()
        shutil.rmtree(self._scratch, ignore_errors=True)

    def remove_leftovers(self) -> None:
        """Remove by tag what an apply made, whether or not it got to record it."""
        lease = self._lease
        if lease.files:
            return
        for removed in remove_leftovers(lease.module, lease.variables, str(lease.id)):
            self._report(self.redact(f"Removed {removed}, found by the lease's tag"))

    @contextmanager
    def _terraform(self) -> Iterator[Terraform]:
        try:
            with self._laid_out() as terraform:
                yield terraform
        except OSError as error:
            # Copying a folder gathers its errors as text.
            if disks.says_full(str(error)):
                raise TerraformError("The worker's disk is full.") from error
            raise

    def _laid_out(self) -> AbstractContextManager[Terraform]:
        lease = self._lease
        self._scratch.mkdir(mode=0o700, parents=True, exist_ok=True)
        return terraform_for(
            settings.OPENTOFU if lease.tool == Tool.OPENTOFU else settings.TERRAFORM,
            lease.files or resources.terraform_modules_dir() / lease.module,
            lease.variables,
            str(lease.id),
            state.database_env(),
            offered={
                "lease_id": lease.id,
                "expires_at": f"{lease.last_moment:%Y-%m-%dT%H:%M:%SZ}",
                "public_key": lease.public_key,
                "generators": lease.generators,
                "host_private_key": lease.host_private_key,
                "host_public_key": lease.host_public_key,
                "with_target": str(lease.with_target).lower(),
                "slot": lease.slot,
                "agent": resources.binary("tailwatch-agent"),
                "work_root": work_root(),
            },
            secrets=self._secrets,
            report=self._report,
            scratch_root=self._scratch,
        )
