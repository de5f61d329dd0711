"""A fleet check's step: provision, look at the hosts, measure their noise, destroy."""

from tailwatch.apps.common.steps import Claim
from tailwatch.apps.fleets.models import CheckState, FleetCheck, Lease, LeaseState
from tailwatch.apps.fleets.report import FleetReport, HostReport, HostRole
from tailwatch.apps.logs.writer import ProgressLog
from tailwatch.core.errors import TailwatchError
from tailwatch_workers.hosts.host import Host
from tailwatch_workers.hosts.noise import noise_sources
from tailwatch_workers.hosts.roles import Hosts
from tailwatch_workers.leases.noise_check import measure_identical_builds
from tailwatch_workers.leases.session import LOOK_AGAIN_AFTER, hosts_of, require_lease

MAX_UNFINISHED_STEPS = 3


def advance_check(claim: Claim[FleetCheck]) -> None:
    check, lease = claim.row, claim.row.lease
    if check.state in FleetCheck.ENDED or lease is None:
        return
    progress = ProgressLog(claim)
    if check.state != CheckState.DESTROYING:
        try:
            _advance(claim, lease, progress)
        except TailwatchError as error:
            progress.report(str(error))
            _release_lease(claim, lease, error=str(error))
    elif lease.state == LeaseState.DESTROYED or lease.stuck:
        errors = [check.error] if check.error else []
        if lease.state != LeaseState.DESTROYED:
            errors.append(f"Lease {lease.id} cannot be destroyed: {lease.destroy_error}")
        state = CheckState.FAILED if errors else CheckState.FINISHED
        claim.store(state=state, error="\n".join(errors), progress="")
        return
    check.wake(LOOK_AGAIN_AFTER)


def _advance(claim: Claim[FleetCheck], lease: Lease, progress: ProgressLog) -> None:
    if lease.error:
        raise TailwatchError(f"Could not get machines from the fleet: {lease.error}")
    require_lease(lease)
    if claim.row.unfinished_steps > MAX_UNFINISHED_STEPS:
        raise TailwatchError("The worker keeps crashing or being stopped. Its log says why.")
    if lease.state == LeaseState.RESERVED:
        progress.report(f"Taking a lease on the fleet {lease.fleet.name}")
        with claim.writing():
            lease.request()
    elif lease.state == LeaseState.READY:
        claim.store(state=CheckState.MEASURING)
        progress.report("Connecting to the hosts")
        with hosts_of(claim, lease, progress.report) as hosts:
            lease.store(machine_class=hosts.target.machine.machine_class)
            report = FleetReport(hosts=[_describe(host, hosts) for host in hosts.all])
            claim.store(report=report.model_dump(mode="json"))
            report.identical_builds = measure_identical_builds(hosts, progress.report)
        progress.report("Destroying the lease")
        _release_lease(claim, lease, report=report.model_dump(mode="json"))


def _release_lease(claim: Claim[FleetCheck], lease: Lease, **fields: object) -> None:
    with claim.writing():
        claim.row.store(state=CheckState.DESTROYING, **fields)
        lease.release()
        claim.row.wake()


def _describe(host: Host, hosts: Hosts) -> HostReport:
    roles: dict[HostRole, bool] = {
        "target": host is hosts.target,
        "generator": host in hosts.generators,
        "builder": host is hosts.builder,
    }
    return HostReport(
        name=host.name,
        roles=[role for role, has in roles.items() if has],
        machine_class=host.machine.machine_class,
        kernel=host.machine.kernel,
        noise=noise_sources(host),
        confinement=host.confinement,
    )
