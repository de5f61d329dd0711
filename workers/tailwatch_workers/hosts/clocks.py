"""Measures the offsets between the clocks of a lease's hosts, and their uncertainty."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Self

from tailwatch_workers.hosts.agent_replies import ClockReading
from tailwatch_workers.hosts.channel import HostError
from tailwatch_workers.hosts.host import Host
from tailwatch_workers.hosts.roles import Hosts


@dataclass(frozen=True)
class Clocks:
    offsets: dict[Host, int]
    """Each host's clock minus ours."""
    uncertainty_ns: int
    """How far apart two generators' clocks may still be after correction."""
    round_trip_ns: int
    """The round trip between this process and the target's host."""

    @classmethod
    def of(cls, hosts: Hosts) -> Self:
        """The target's clock is the reference, because every generator is close to the target."""
        target = hosts.target
        ours = target.clock()
        readings = {target: ClockReading(offset_ns=0, round_trip_ns=0)}
        for host in hosts.generators:
            twin = next((other for other in readings if other.is_same_machine(host)), None)
            readings[host] = readings[twin] if twin else _against_target(host, target, ours)
        errors = sorted(
            readings[host].round_trip_ns // 2 for host in Hosts.one_per_machine(hosts.generators)
        )
        return cls(
            {host: ours.offset_ns + reading.offset_ns for host, reading in readings.items()},
            sum(errors[-2:]) if len(errors) > 1 else 0,
            ours.round_trip_ns,
        )


def _against_target(host: Host, target: Host, targets: ClockReading) -> ClockReading:
    # A firewall may block the direct probe. If the host is lost, the fallback will say so.
    with suppress(HostError):
        return host.clock_against(target)
    own = host.clock()
    return ClockReading(
        offset_ns=own.offset_ns - targets.offset_ns,
        round_trip_ns=own.round_trip_ns + targets.round_trip_ns,
    )
