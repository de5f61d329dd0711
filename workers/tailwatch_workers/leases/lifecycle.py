"""A lease's step: apply it when it is requested, and destroy it when released or expired."""

from contextlib import AbstractContextManager

from django.conf import settings
from django.db import connection
from django.utils import timezone

from tailwatch import resources
from tailwatch.errors import TailwatchError
from tailwatch.fleets.models import Lease, LeaseState
from tailwatch.runs.models import Run
from tailwatch.runs.queue import admit_runs
from tailwatch.steps import Claim
from tailwatch_workers.leases.contract import Outputs
from tailwatch_workers.leases.terraform import Terraform, TerraformError, terraform_for

MAX_APPLY_ATTEMPTS = 3


def advance_lease(claim: Claim[Lease]) -> None:
    lease = claim.row
    if lease.state == LeaseState.DESTROYED:
        return
    if lease.is_over:
        _destroy(claim)
        admit_runs()
        return
    if lease.state == LeaseState.APPLYING:
        _apply(claim)
    with claim.writing():
        lease.wake(lease.expires_at - timezone.now())


def _apply(claim: Claim[Lease]) -> None:
    try:
        if claim.row.unfinished_steps > MAX_APPLY_ATTEMPTS:
            raise TerraformError(f"terraform apply was cut short {MAX_APPLY_ATTEMPTS} times.")
        with _terraform(claim.row) as terraform:
            outputs = terraform.apply()
        Outputs.read(outputs)
    except TailwatchError as error:
        _settle(claim, state=LeaseState.FAILED, error=str(error))
    else:
        _settle(claim, state=LeaseState.READY, outputs=outputs)


def _destroy(claim: Claim[Lease]) -> None:
    if claim.row.state != LeaseState.RESERVED:
        try:
            with _terraform(claim.row) as terraform:
                terraform.destroy()
        except TerraformError as error:
            # The lease keeps its place, and raising has the step tried again later.
            claim.store(error=str(error))
            raise
    _settle(claim, state=LeaseState.DESTROYED, destroyed_at=timezone.now())


def _settle(claim: Claim[Lease], **fields: object) -> None:
    """Record the lease's new state, and let a run that waits on it go on."""
    with claim.writing():
        claim.row.store(**fields)
        for run in claim.row.runs.exclude(state__in=Run.ENDED):
            run.wake()


def _terraform(lease: Lease) -> AbstractContextManager[Terraform]:
    variables = {
        "lease_id": str(lease.id),
        "expires_at": lease.expires_at.isoformat(timespec="seconds"),
        "public_key": "",
        "generators": 1,
    }
    if lease.module == "local":
        agent = resources.binary("tailwatch-agent")
        variables |= {"work_root": str(settings.HOME / "leases"), "agent": str(agent)}
    return terraform_for(
        settings.TERRAFORM,
        resources.terraform_modules_dir() / lease.module,
        variables | lease.variables,
        str(lease.id),
        _database_env(),
    )


def _database_env() -> dict[str, str]:
    """Django's own connection, for Terraform's driver, which cannot merely prefer TLS."""
    connection.ensure_connection()
    info, options = connection.connection.info, connection.settings_dict["OPTIONS"]
    mode = "require" if connection.connection.pgconn.ssl_in_use else "disable"
    asked = options.get("sslmode", "")
    env = {
        "PGHOST": info.host,
        "PGPORT": str(info.port),
        "PGUSER": info.user,
        "PGPASSWORD": info.password,
        "PGDATABASE": info.dbname,
        "PGSSLMODE": asked if asked.startswith("verify") else mode,
    }
    files = ("sslrootcert", "sslcert", "sslkey")
    return env | {f"PG{name.upper()}": options[name] for name in files if name in options}
