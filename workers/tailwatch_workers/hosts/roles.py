"""A lease's hosts, grouped by role."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from tailwatch_workers.hosts.host import Host


@dataclass(frozen=True)
class Hosts:
    """A lease's machines. With a single machine, one host has every role."""

    target: Host
    """In a lease that has only generators, this is the first of them."""
    generators: Sequence[Host]
    builder: Host | None = None

    @property
    def measuring(self) -> list[Host]:
        return list(dict.fromkeys([self.target, *self.generators]))

    @property
    def all(self) -> list[Host]:
        return list(dict.fromkeys([*self.measuring, self.builder or self.target]))

    @staticmethod
    def one_per_machine(hosts: Sequence[Host]) -> list[Host]:
        return [
            host
            for index, host in enumerate(hosts)
            if not any(host.is_same_machine(earlier) for earlier in hosts[:index])
        ]

    @contextmanager
    def reserved(self, on_wait: Callable[[], None]) -> Iterator[None]:
        """Lock every machine. All leases lock in the same order, so they cannot deadlock."""
        machines = self.one_per_machine(self.measuring)
        with ExitStack() as stack:
            for host in sorted(machines, key=lambda each: each.machine.boot_id or ""):
                stack.enter_context(host.reserved(on_wait))
            yield

    def disconnect(self) -> None:
        """Make every waiting and later call fail at once. Any thread may call this."""
        for host in self.all:
            host.disconnect()
