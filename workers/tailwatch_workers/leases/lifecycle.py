"""A lease's step: apply it when requested, and destroy it when released, idle or expired."""

import logging
from datetime import datetime, timedelta

from django.utils import timezone

from tailwatch.apps.alerts.models import Notice
from tailwatch.apps.common.steps import Claim
from tailwatch.apps.fleets.models import CheckState, FleetCheck, Lease, LeaseState
from tailwatch.apps.logs.writer import Log
from tailwatch.apps.runs.admission import admit_runs
from tailwatch.apps.runs.models import Run, RunState
from tailwatch.core.errors import TailwatchError
from tailwatch_workers.leases.contract import Outputs
from tailwatch_workers.leases.provisioner import Provisioner

MAX_APPLY_ATTEMPTS = 3
# Clouds often refuse a first try, while something that was just removed is still going.
DESTROY_ATTEMPTS_BEFORE_NOTICE = 3

logger = logging.getLogger(__name__)


def advance_lease(claim: Claim[Lease]) -> None:
    lease = claim.row
    if lease.state == LeaseState.DESTROYED:
        return
    if _idle_until(lease) <= timezone.now():
        lease.end_idling(release=True)
    if lease.is_over:
        _destroy(claim)
        admit_runs()
        return
    if lease.state == LeaseState.APPLYING:
        _apply(claim)
    with claim.writing():
        lease.wake(min(_idle_until(lease), lease.expires_at) - timezone.now())


def _idle_until(lease: Lease) -> datetime:
    if lease.idle_since is None:
        return lease.expires_at
    return lease.idle_since + timedelta(seconds=lease.fleet.idle_seconds)


def _provisioner(claim: Claim[Lease]) -> Provisioner:
    lease = claim.row
    log = Log(lease.log_prefix)

    def report(lines: str) -> None:
        claim.require()
        # A stuck lease is retried for ever, so its log would grow without limit.
        if lease.log_prefix and not lease.stuck:
            log.write(lines)
        latest = lines.rpartition("\n")[2]
        lease.runs.filter(state=RunState.PROVISIONING).update(progress=latest)
        lease.checks.filter(state=CheckState.PROVISIONING).update(progress=latest)

    return Provisioner(lease, report)


def _apply(claim: Claim[Lease]) -> None:
    lease, provisioner = claim.row, _provisioner(claim)
    try:
        if lease.unfinished_steps > 1:
            claim.store(partly_applied=True)
            provisioner.sweep()
        if lease.unfinished_steps > MAX_APPLY_ATTEMPTS:
            raise TailwatchError(
                f"`terraform apply` was interrupted {MAX_APPLY_ATTEMPTS} times. See the worker's "
                "log."
            )
        outputs = provisioner.apply()
        given = Outputs.read(outputs)
        if lease.with_target:
            given.require_target()
    except TailwatchError as error:
        with claim.writing():
            lease.store(state=LeaseState.FAILED, error=provisioner.redact(str(error)))
            lease.release()
    else:
        hosts = {(host.address, host.port) for host in given.hosts}
        claim.store(
            state=LeaseState.READY,
            outputs=outputs,
            machines=len(hosts) + bool(given.bastion),
            hourly_cost=given.hourly_cost if lease.hourly_cost is None else lease.hourly_cost,
        )
    _wake_holder(lease)


def _destroy(claim: Claim[Lease]) -> None:
    """A failure raises, so the step is retried. The lease keeps its slot in the fleet."""
    lease = claim.row
    if lease.state != LeaseState.RESERVED:
        provisioner = _provisioner(claim)
        # This is also checked first, in case the earlier attempts crashed.
        _tell_if_stuck(claim)
        claim.store(destroy_attempts=lease.destroy_attempts + 1)
        try:
            provisioner.destroy()
        except TailwatchError as error:
            cause = provisioner.redact(str(error))
            claim.store(destroy_error=cause)
            _tell_if_stuck(claim)
            raise TailwatchError(f"Lease {lease.id} is not destroyed yet: {cause}") from None
    with claim.writing():
        lease.mark_destroyed()
    _wake_holder(lease)


def _tell_if_stuck(claim: Claim[Lease]) -> None:
    lease = claim.row
    if lease.destroy_attempts >= DESTROY_ATTEMPTS_BEFORE_NOTICE and not lease.stuck:
        logger.error("Lease %s of the fleet %s cannot be destroyed", lease.id, lease.fleet.name)
        with claim.writing():
            lease.store(stuck=True)
            Notice.fan_out(lease)
        _wake_holder(lease)


def _wake_holder(lease: Lease) -> None:
    """Call it outside the lease's transaction, since a run locks itself before its lease."""
    for run in lease.runs.exclude(state__in=Run.ENDED):
        run.wake()
    for check in lease.checks.exclude(state__in=FleetCheck.ENDED):
        check.wake()
