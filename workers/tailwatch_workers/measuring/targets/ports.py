"""Assigns ports to a trial's processes, and builds the variables that tell them of each other."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from tailwatch.core.spec.scenario import Scenario
from tailwatch.core.spec.target import Target
from tailwatch_workers.hosts.host import Host
from tailwatch_workers.hosts.roles import Hosts
from tailwatch_workers.measuring.common.sides import host_for

TARGET, UPSTREAM = "target", "upstream"


@dataclass(frozen=True)
class Listener:
    host: Host
    address: str
    ports: Mapping[str | None, int]
    """The ports by name. The main port's key is None."""

    def variables(self, prefix: str = "") -> dict[str, str]:
        ports = {f"PORT_{name}" if name else "PORT": port for name, port in self.ports.items()}
        own = {"HOST": self.address, **ports}
        return {f"{prefix}{name}".upper(): str(value) for name, value in own.items()}

    def origin(self, port: str | None, *, tls: bool) -> str:
        address = f"[{self.address}]" if ":" in self.address else self.address
        return f"{'https' if tls else 'http'}://{address}:{self.ports[port]}"


@dataclass(frozen=True)
class PortMap:
    listeners: Mapping[str, Listener]
    parameters: Mapping[str, str]

    @classmethod
    def of(cls, target: Target, scenario: Scenario, hosts: Hosts) -> Self:
        """Choose all ports up front, so that a process can be told of one that starts later."""
        wanted = {TARGET: (hosts.target, target.ports)}
        wanted |= {name: (host_for(h, hosts), h.ports) for name, h in target.helpers.items()}
        if target.upstream:
            wanted[UPSTREAM] = (hosts.target, [])
        counts: dict[Host, int] = {}
        for host, names in wanted.values():
            counts[host] = counts.get(host, 0) + 1 + len(names)
        free = {host: iter(host.free_ports(count)) for host, count in counts.items()}
        # The upstream listens only on loopback, unless generators on other hosts must reach it.
        private = UPSTREAM if target.upstream and scenario.load_to != UPSTREAM else None
        listeners = {
            name: Listener(
                host,
                "127.0.0.1" if name == private else host.places.address,
                {port: next(free[host]) for port in (None, *names)},
            )
            for name, (host, names) in wanted.items()
        }
        return cls(listeners, scenario.parameters)

    def variables_for(self, name: str) -> dict[str, str]:
        variables = {f"PARAM_{key.upper()}": value for key, value in self.parameters.items()}
        for other, listener in self.listeners.items():
            variables |= listener.variables(f"{other}_")
        return variables | self.listeners[name].variables()
