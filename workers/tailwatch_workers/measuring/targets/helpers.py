"""The processes beside a target: its upstream, and those that the spec names."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from tailwatch.core.quantities import SECOND
from tailwatch.core.spec.target import Helper, Upstream
from tailwatch.core.units import format_duration
from tailwatch_workers.hosts.channel import HostError
from tailwatch_workers.hosts.host import Host
from tailwatch_workers.measuring.common.sides import Installed
from tailwatch_workers.measuring.common.templates import Filler
from tailwatch_workers.measuring.targets.ports import Listener

UPSTREAM_READY_TIMEOUT = 10 * SECOND
LOOK_EVERY_NS = SECOND // 4

_UNTIL_READY = 'until /bin/sh -ec "$1"; do sleep 0.05; done'


@dataclass(frozen=True)
class RunningHelper:
    installed: Installed
    host: Host
    name: str

    @property
    def process(self) -> str:
        return f"{self.installed.name}-helper-{self.name}"

    def require_alive(self, when: str) -> None:
        if (status := self.host.wait(self.process, 0)).state == "exited":
            what = f"the helper {self.name} {status.ending()} {when}"
            raise self.installed.failure(self.host, self.process, what)


@contextmanager
def removing_files(filler: Filler) -> Iterator[Filler]:
    try:
        yield filler
    finally:
        with suppress(HostError):
            filler.remove_files()


@contextmanager
def start_helper(
    running: RunningHelper,
    helper: Helper,
    listener: Listener,
    filler: Filler,
    cpus: Sequence[int],
    deadline_ns: int,
) -> Iterator[RunningHelper]:
    installed, host = running.installed, running.host
    with removing_files(filler), host.stopping(running.process):
        filler = filler.with_env(helper.env)
        installed.write_files(helper, filler)
        host.spawn(
            running.process,
            ["/bin/sh", "-ec", helper.start],
            cwd=installed.directory(host),
            env=filler.variables,
            cpus=cpus,
            deadline_ns=deadline_ns,
            allow_daemon=True,
        )
        if helper.ready_command:
            _await_command(running, helper.ready_command, helper.ready_timeout, filler)
        elif helper.ready != "none":
            _await_port(running, helper, listener)
        yield running


def _not_ready(running: RunningHelper, timeout_ns: int, detail: str) -> Exception:
    what = f"the helper {running.name} was not ready after {format_duration(timeout_ns)}"
    return running.installed.failure(running.host, running.process, f"{what} ({detail})")


def _await_port(running: RunningHelper, helper: Helper, listener: Listener) -> None:
    where = (
        listener.address,
        listener.ports[None],
        None if helper.ready == "tcp" else helper.ready,
    )
    readiness = running.host.ready(running.process, *where, helper.ready_timeout)
    if readiness.state == "exited":
        running.host.wait(running.process, SECOND)
    running.require_alive("before it was ready")
    if readiness.state != "ready":
        raise _not_ready(running, helper.ready_timeout, f"on $HOST:$PORT: {readiness.detail}")


def _await_command(running: RunningHelper, command: str, timeout_ns: int, filler: Filler) -> None:
    host, name = running.host, f"{running.process}-ready"
    with host.stopping(name):
        host.spawn(
            name,
            ["/bin/sh", "-c", _UNTIL_READY, "ready", command],
            cwd=running.installed.directory(host),
            env=filler.variables,
            deadline_ns=timeout_ns,
        )
        while (status := host.wait(name, LOOK_EVERY_NS)).state == "running":
            running.require_alive("before it was ready")
    if status.code != 0:
        said = host.log_tail(host.log_path(name)).rpartition("\n")[2]
        raise _not_ready(running, timeout_ns, f"ready_command: {said or 'no output'}")


@contextmanager
def start_upstream(
    name: str,
    upstream: Upstream,
    listener: Listener,
    cpus: Sequence[int],
    deadline_ns: int,
    *,
    may_spin: bool,
) -> Iterator[None]:
    host, address, port = listener.host, listener.address, listener.ports[None]
    flags = [
        f"--listen={address}:{port}",
        f"--body-size={upstream.body_size}",
        f"--status={upstream.status}",
        f"--delay={upstream.delay}ns",
        *(f"--header={header}: {value}" for header, value in upstream.headers.items()),
        # Spinning makes a delay exact, but would take the time from a target on the same core.
        *([] if may_spin else ["--spin=0"]),
        *(["--tls"] if upstream.tls else []),
    ]
    program = host.places.binaries / "tailwatch-test-server"
    with host.stopping(name):
        host.spawn(name, [program, *flags], cpus=cpus, deadline_ns=deadline_ns)
        if host.ready(name, address, port, None, UPSTREAM_READY_TIMEOUT).state != "ready":
            log = host.log_tail(host.log_path(name))
            raise HostError(f"the upstream did not start: {log}", "failed")
        yield
