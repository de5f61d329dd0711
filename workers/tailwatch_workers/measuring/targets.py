"""Starting a build, and telling when it has crashed or hung."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import PurePosixPath

from tailwatch.results.units import format_duration
from tailwatch.spec.model import Target, Upstream
from tailwatch.spec.quantities import SECOND
from tailwatch_workers.hosts.channel import HostError, printable
from tailwatch_workers.hosts.host import Host, Limits, Readiness, Sample, Usage
from tailwatch_workers.measuring.failures import CommitError
from tailwatch_workers.measuring.placement import Placement, choose_cores
from tailwatch_workers.measuring.sources import Source

UPSTREAM_ADDRESS = "127.0.0.1"
UPSTREAM_READY_TIMEOUT = 10 * SECOND
HANG_PROBE_TIMEOUT = 2 * SECOND


@dataclass(frozen=True)
class Installed:
    """A side's own copy of a build, so that what it writes harms neither cache nor other side."""

    source: Source
    name: str
    directory: PurePosixPath


@dataclass(frozen=True)
class RunningTarget:
    host: Host
    installed: Installed
    port: int
    startup_ns: int
    capacity: float
    """How many CPUs' worth of time it can use."""

    @property
    def name(self) -> str:
        return self.installed.name

    @property
    def origin(self) -> str:
        scheme = "https" if self.installed.source.spec.target.tls else "http"
        address = self.host.places.address
        return f"{scheme}://{f'[{address}]' if ':' in address else address}:{self.port}"

    def usage_in(self, sample: Sample) -> Usage:
        usage = sample.processes.get(self.name)
        if usage is None:
            raise self.failure("crashed")
        return usage

    def require_answer(self) -> None:
        """Tell a target that is slow from one that has hung."""
        if _probe(self.host, self.installed, self.port, HANG_PROBE_TIMEOUT).state != "ready":
            raise self.failure("stopped answering under load")

    def failure(self, symptom: str) -> CommitError:
        status = self.host.wait(self.name, SECOND // 10)
        what = f"{status.ending()} under load" if status.state == "exited" else symptom
        return _failure(self.host, self.installed, what)


@contextmanager
def start_target(
    host: Host, installed: Installed, placement: Placement, lifetime_ns: int
) -> Iterator[RunningTarget]:
    target = installed.source.spec.target
    deadline_ns = lifetime_ns + 2 * target.ready_timeout
    cpus = choose_cores(host.machine.cpus, placement.target, target.cores, target.numa_node)
    with ExitStack() as stack:
        env = {}
        if target.upstream:
            name = f"{installed.name}-upstream"
            stack.enter_context(host.stopping(name))
            env = _start_upstream(host, name, target.upstream, placement, deadline_ns)
        port = host.free_port()
        stack.enter_context(host.stopping(installed.name))
        host.spawn(
            installed.name,
            ["/bin/sh", "-ec", target.start],
            cwd=installed.directory,
            env=target.env | env | {"HOST": host.places.address, "PORT": str(port)},
            cpus=cpus,
            limits=Limits(
                memory_node=target.numa_node,
                millicpus=round(1000 * target.cpu_limit) if target.cpu_limit else None,
                memory_bytes=target.memory_limit,
                descriptors=target.descriptor_limit,
            ),
            deadline_ns=deadline_ns,
            allow_daemon=True,
        )
        readiness = _probe(host, installed, port, target.ready_timeout)
        if readiness.state != "ready":
            raise _failure(host, installed, _why_not_ready(host, installed.name, target, readiness))
        capacity = min(len(cpus), target.cpu_limit or len(cpus))
        yield RunningTarget(host, installed, port, readiness.startup_ns or 0, capacity)


def _probe(host: Host, installed: Installed, port: int, timeout_ns: int) -> Readiness:
    target = installed.source.spec.target
    path = None if target.tls or target.ready == "tcp" else target.ready
    return host.ready(installed.name, host.places.address, port, path, timeout_ns)


def _why_not_ready(host: Host, name: str, target: Target, readiness: Readiness) -> str:
    if readiness.state == "exited":
        status = host.wait(name, SECOND)
        if status.refused:
            # The host's failing, for which no commit is to be blamed.
            cause = printable(status.refused)[:500]
            raise HostError(f"The target's limits cannot be applied here: {cause}", "unsuitable")
        return f"{status.ending()} before it was ready"
    waited = format_duration(target.ready_timeout)
    return f"was not ready on $HOST:$PORT after {waited} ({readiness.detail})"


def _failure(host: Host, installed: Installed, what: str) -> CommitError:
    log = host.log_tail(host.log_path(installed.name))
    return CommitError(installed.source.commit, f"the target {what}", log)


def _start_upstream(
    host: Host, name: str, upstream: Upstream, placement: Placement, deadline_ns: int
) -> dict[str, str]:
    port = host.free_port()
    flags = [
        f"--listen={UPSTREAM_ADDRESS}:{port}",
        f"--body-size={upstream.body_size}",
        f"--status={upstream.status}",
        f"--delay={upstream.delay}ns",
        *(f"--header={header}: {value}" for header, value in upstream.headers.items()),
        # Spinning makes a delay exact, but would take the time from a target on the same core.
        *(["--spin=0"] if set(placement.upstream) & set(placement.target) else []),
        *(["--tls"] if upstream.tls else []),
    ]
    program = host.places.binaries / "tailwatch-test-server"
    host.spawn(name, [program, *flags], cpus=placement.upstream, deadline_ns=deadline_ns)
    if host.ready(name, UPSTREAM_ADDRESS, port, None, UPSTREAM_READY_TIMEOUT).state != "ready":
        log = host.log_tail(host.log_path(name))
        raise HostError(f"the upstream did not start: {log}", "failed")
    return {"UPSTREAM_HOST": UPSTREAM_ADDRESS, "UPSTREAM_PORT": str(port)}
