"""A lease's hosts, by what each is for."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from tailwatch_workers.hosts.host import Host


@dataclass(frozen=True)
class Hosts:
    """A lease's machines. On a single machine, one host has both roles."""

    target: Host
    """In a lease of generators only, the first of them."""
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
        """Every machine, in an order that all leases agree on, so that none waits for ever."""
        machines = self.one_per_machine(self.measuring)
        with ExitStack() as stack:
            for host in sorted(machines, key=lambda each: each.machine.boot_id or ""):
                stack.enter_context(host.reserved(on_wait))
            yield

    def disconnect(self) -> None:
        """From any thread: every waiting and later call fails at once."""
        for host in self.all:
            host.disconnect()
