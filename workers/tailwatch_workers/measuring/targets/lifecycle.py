"""One start of a side, with all that goes before and after it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace

from tailwatch.core.spec.load import Load
from tailwatch.core.spec.references import SecretScope
from tailwatch.core.spec.scenario import Scenario
from tailwatch.core.spec.urls import Origin
from tailwatch_workers.hosts.host import Host
from tailwatch_workers.hosts.roles import Hosts
from tailwatch_workers.measuring.common.context import Provisions
from tailwatch_workers.measuring.common.sides import Installed
from tailwatch_workers.measuring.common.templates import Filler
from tailwatch_workers.measuring.targets.cpu_placement import Placement, choose_cores
from tailwatch_workers.measuring.targets.deployments import (
    await_teardown,
    deployed,
    deployment_name,
)
from tailwatch_workers.measuring.targets.destinations import Destination, header_file, route_for
from tailwatch_workers.measuring.targets.helpers import (
    RunningHelper,
    removing_files,
    start_helper,
    start_upstream,
)
from tailwatch_workers.measuring.targets.ports import TARGET, UPSTREAM, Wiring
from tailwatch_workers.measuring.targets.processes import TargetProcess, start_process
from tailwatch_workers.measuring.targets.services import Service

Endpoint = TargetProcess | Service
# A request source gets one long call, and a collector gets batches. Neither is under load.
SIDE_CALLS_PER_SECOND = 1


@dataclass(frozen=True)
class RunningTarget:
    endpoint: Endpoint
    destination: Destination
    helpers: Sequence[RunningHelper]
    version: str = ""
    """What a running service says that it is."""
    on_window: Callable[[int, int], None] = lambda opens, ends: None
    """Told beforehand when its window will be, by its host's clock. It must return at once."""

    @property
    def process(self) -> str | None:
        """What its host samples, if it is ours to see."""
        return self.endpoint.installed.name if isinstance(self.endpoint, TargetProcess) else None

    def require_helpers(self) -> None:
        for helper in self.helpers:
            helper.require_alive("under load")


@dataclass(frozen=True)
class Stage:
    """Where the sides of a round run, and for how long at most."""

    hosts: Hosts
    scenario: Scenario
    placement: Callable[[Host], Placement]
    lifetime_ns: int
    provisions: Provisions

    @contextmanager
    def start(self, installed: Installed) -> Iterator[RunningTarget]:
        host, target = self.hosts.target, installed.source.spec.target
        wiring = Wiring.of(target, self.scenario, self.hosts)
        free = self.placement(host).target
        cpus = choose_cores(host.machine.cpus, free, target.cores, target.numa_node)
        filler = installed.filler(host).having(wiring.variables_for(TARGET))
        if target.teardown:
            await_teardown(host, installed.name, target.teardown.timeout)
            filler = filler.having({"DEPLOYMENT": deployment_name(host, installed)})
        with ExitStack() as stack:
            helpers = self._start_helpers(installed, wiring, cpus, stack)
            filler = stack.enter_context(removing_files(filler)).with_env(target.env)
            installed.write_files(target, filler)
            installed.run("before_start", target.before_start, filler)
            endpoint: Endpoint
            if target.is_remote:
                url = target.url or stack.enter_context(
                    deployed(installed, filler, self.lifetime_ns)
                )
                endpoint = self._reach(installed, url)
            else:
                starting = (installed, wiring.listeners[TARGET], filler, cpus, self.lifetime_ns)
                endpoint = stack.enter_context(start_process(*starting))
            filler = filler.having({"URL": endpoint.base_url(Load())})
            given = installed.run("before_trial", target.before_trial, filler)
            if (to := self.scenario.load_to) and isinstance(endpoint, TargetProcess):
                endpoint = replace(endpoint, bypassed_for=wiring.listeners[to])
            yield self._running(endpoint, helpers, _for_the_load(filler, wiring, given))
            installed.run("after_trial", target.after_trial, filler.having(given))

    def _start_helpers(
        self, installed: Installed, wiring: Wiring, taken: Sequence[int], stack: ExitStack
    ) -> list[RunningHelper]:
        target, placement = installed.source.spec.target, self.placement(self.hosts.target)
        # They also get the cores that a target with `cores` leaves.
        beside = sorted({*placement.target, *placement.upstream} - set(taken)) or placement.upstream
        if target.upstream:
            name, may_spin = f"{installed.name}-upstream", set(beside).isdisjoint(taken)
            where = (wiring.listeners[UPSTREAM], beside, self.lifetime_ns)
            stack.enter_context(start_upstream(name, target.upstream, *where, may_spin=may_spin))
        helpers = []
        for name, helper in target.helpers.items():
            listener = wiring.listeners[name]
            host = listener.host
            cpus = (
                beside if host.shares_cpus_with(self.hosts.target) else self.placement(host).target
            )
            filler = installed.filler(host).having(wiring.variables_for(name))
            running = RunningHelper(installed, host, name)
            starting = start_helper(running, helper, listener, filler, cpus, self.lifetime_ns)
            helpers.append(stack.enter_context(starting))
        return helpers

    def _is_ours(self, url: str) -> bool:
        return Origin.of(url).host.strip("[]") in {host.places.address for host in self.hosts.all}

    def _require_reachable(self, url: str) -> None:
        if not self._is_ours(url):
            self.provisions.require_allowed(url, SIDE_CALLS_PER_SECOND)

    def _reach(self, installed: Installed, url: str) -> Service:
        if not (installed.source.spec.target.deploy and self._is_ours(url)):
            self.provisions.require_allowed(url, self.scenario.peak_rate)
        service = Service(installed, url, self.hosts.generators[0])
        service.await_ready()
        return service

    def _running(
        self, endpoint: Endpoint, helpers: Sequence[RunningHelper], filler: Filler
    ) -> RunningTarget:
        loads, target = self.scenario.load, endpoint.installed.source.spec.target
        destination = Destination(
            [
                route_for(each, endpoint.base_url(each), filler, self._require_reachable)
                for each in loads
            ]
        )
        if not isinstance(endpoint, Service):
            return RunningTarget(endpoint, destination, helpers)
        authorities = {host: endpoint.authorities(host) for host in self.hosts.generators}
        version = endpoint.version(header_file(target.headers, filler))
        stops_at = self.scenario.max_error_rate if target.url else None
        destination = replace(destination, authorities=authorities, stops_at_error_rate=stops_at)
        return RunningTarget(endpoint, destination, helpers, version)


def _for_the_load(filler: Filler, wiring: Wiring, given: Mapping[str, str]) -> Filler:
    """Without the target's `env`, whose secrets are not the load's."""
    return replace(
        filler, scope=SecretScope.LOAD, variables=wiring.variables_for(TARGET), trial=given
    )
