"""Samples the stacks of one running target during one window."""

import math
import threading
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Literal

from pydantic import BaseModel, ValidationError

from tailwatch.core.formats.pprof import looks_like_pprof, read_pprof
from tailwatch.core.formats.stacks import (
    MAX_PROFILE_BYTES,
    ProfileError,
    Samples,
    added_up,
    function_name,
    read_folded,
)
from tailwatch.core.quantities import MINUTE, SECOND
from tailwatch.core.results.profiles import NOT_SAMPLED, Method
from tailwatch.core.spec.load import Load
from tailwatch.core.spec.profile import Profiling
from tailwatch.core.spec.scripts import Script
from tailwatch.core.units import Unit
from tailwatch_workers.hosts.channel import HostError
from tailwatch_workers.hosts.host import Host, sh
from tailwatch_workers.measuring.targets.lifecycle import RunningTarget
from tailwatch_workers.measuring.targets.processes import TargetProcess

# The time allowed for reading the debug information of a very large program.
NAMING_NS = MINUTE
MAX_LOST_SHARE = 0.25

# Prints the nanoseconds that the threads of the pids from "$@" spent running, and queued to run.
_SCHEDULED = """
ran=0 queued=0
for pid in $("$@" 2>/dev/null); do for file in /proc/$pid/task/*/schedstat; do
  if read -r on off _ <"$file"; then ran=$((ran + on)) queued=$((queued + off)); fi 2>/dev/null
done; done
echo $ran $queued
"""


class _AgentReport(BaseModel):
    version: Literal[1]
    method: Literal["perf", "snapshots"]
    user_period_ns: int | None
    lost: int
    why_not_perf: str | None
    names: list[str]
    stacks: list[tuple[list[int], int]]


@dataclass(frozen=True)
class Recording:
    method: Method
    samples: Samples
    notes: list[str] = field(default_factory=list)
    cpu_ns: int | None = None
    """This and `utilisation` are None for a remote target."""
    utilisation: float | None = None
    crowding: float = 1
    """The time spent running or waiting for a CPU, divided by the time spent running."""


def period_of_round(number: int) -> int:
    """The CPU time between samples, from 190 to 310 µs, spread evenly by the golden ratio.

    If a request costs a multiple of the period, samples keep landing on the same part of it. So
    each round uses another period. Both sides share it, because sampling costs CPU time too.
    """
    return 190_000 + round(120_000 * (number * 0.618034 % 1))


class Sampler:
    def __init__(
        self, host: Host, target: RunningTarget, settings: Profiling, period_ns: int
    ) -> None:
        self._host, self._target, self._settings = host, target, settings
        self._period_ns = period_ns
        self._installed = target.endpoint.installed
        self.name = f"{self._installed.name}-profile"
        self._agent = host.places.binaries / "tailwatch-agent"
        self._output = host.dir / f"{self.name}.out"
        self._stopped = threading.Event()
        self._scheduled_before = self._scheduled()

    def record(self, opens: int, ends: int) -> Recording:
        """Sample from `opens` until `ends`, on the host's clock, and return after that."""
        host, endpoint, command = self._host, self._target.endpoint, self._settings.command
        names = [self._target.process] if self._target.process else []
        edges = host.sample_at(names, opens), host.sample_at(names, ends)
        host.write(self._output, b"")
        content = self._run(command, opens, ends) if command else self._sample(opens, ends)
        self._await(ends)
        if not names:
            return self._read(content)
        first, last = (endpoint.usage_in(edge()) for edge in edges)
        cpu_ns, lanes = max(0, last.cpu_ns - first.cpu_ns), min(endpoint.capacity, last.threads)
        recording = self._read(content) if command else self._report(content, cpu_ns)
        ran, queued = self._scheduled()
        ran, queued = ran - self._scheduled_before[0], queued - self._scheduled_before[1]
        return replace(
            recording,
            cpu_ns=cpu_ns,
            utilisation=cpu_ns / (ends - opens) / (lanes or 1),
            crowding=1 + max(0, queued) / ran if ran > 0 else 1,
        )

    def _scheduled(self) -> tuple[int, int]:
        if not self._target.process:
            return 0, 0
        pids = [str(self._agent), "pids", *self._subject]
        ran, queued = self._host.shell(f"{self.name}-times", _SCHEDULED, *pids).split()[-2:]
        return int(ran), int(queued)

    def stop(self) -> None:
        """Stop sampling. This may be called from any thread."""
        self._stopped.set()
        with suppress(HostError):
            self._host.stop(self.name)

    def _time_until(self, instant: int) -> int:
        return max(0, instant - self._host.sample_at([])().unix_ns)

    def _await(self, instant: int) -> None:
        if self._stopped.wait(self._time_until(instant) / SECOND):
            raise ProfileError("the trial ended early")

    @property
    def _subject(self) -> list[str]:
        name = self._installed.name
        container = self._host.containers.get(name)
        inside = [f"--container={container}"] if container else []
        return [f"--dir={self._host.machine.dir}", f"--name={name}", *inside]

    def _sample(self, opens: int, ends: int) -> bytes:
        flags = [f"--from={opens}", f"--until={ends}"]
        if self._settings.method != "auto":
            flags.append(f"--method={self._settings.method}")
        deadline = self._time_until(ends) + NAMING_NS
        argv = [str(self._agent), "profile", *self._subject, f"--period={self._period_ns}", *flags]
        self._host.spawn(self.name, argv, stdout=self._output, deadline_ns=deadline, confined=False)
        return self._finish("the sampler", deadline)

    def _variables(self, window_ns: int) -> dict[str, str]:
        endpoint = self._target.endpoint
        variables = {
            "PROFILE_SECONDS": str(max(1, math.floor(window_ns / SECOND))),
            "URL": endpoint.base_url(Load()),
        }
        if isinstance(endpoint, TargetProcess):
            name = f"{self.name}-pids"
            pids = self._host.shell(name, '"$@"', self._agent, "pids", *self._subject)
            variables |= endpoint.listener.variables()
            variables |= {"PIDS": pids.strip(), "PID": pids.strip().partition(" ")[0]}
        return variables

    def _run(self, command: Script, opens: int, ends: int) -> bytes:
        host, variables = self._host, self._variables(ends - opens)
        deadline = ends - opens + min(command.timeout, self._settings.budget)
        folder = host.dir / "secrets" / self.name
        own = replace(self._installed.resolver(host), secret_folder=folder)
        with own.with_variables(variables).removing_files() as resolver:
            self._await(opens)
            host.spawn(
                self.name,
                sh(command.run),
                cwd=self._installed.directory(host),
                env={
                    **resolver.with_env(command.env).variables,
                    "PROFILE_OUTPUT": str(self._output),
                },
                deadline_ns=deadline,
            )
            return self._finish("profile.command", deadline)

    def _finish(self, what: str, deadline_ns: int) -> bytes:
        host = self._host
        status = host.wait(self.name, deadline_ns + MINUTE)
        if status.code != 0:
            log, failure = host.log_tail(host.log_path(self.name)), f"{what} {status.ending()}"
            raise ProfileError(f"{failure}: {log}" if log else failure)
        try:
            content = host.read(self._output, MAX_PROFILE_BYTES)
        except HostError as error:
            if error.code not in ("too_large", "not_found", "not_a_file"):
                raise
            limit = f"{MAX_PROFILE_BYTES // 2**20} MiB"
            raise ProfileError(f"{what} removed its output, or wrote over {limit}") from error
        host.remove(self._output)
        return content

    def _read(self, content: bytes) -> Recording:
        settings = self._settings
        try:
            if looks_like_pprof(content):
                return Recording("command", read_pprof(content, settings.sample_type))
            unit = None if settings.unit == "cpu" else Unit(settings.unit)
            text = self._host.redact(content.decode(errors="replace"))
            return Recording("command", read_folded(text, unit))
        except ProfileError as error:
            raise ProfileError(f"cannot read what profile.command wrote: {error}") from None

    @staticmethod
    def _report(content: bytes, cpu_ns: int) -> Recording:
        try:
            report = _AgentReport.model_validate_json(content)
            names = list(map(function_name, report.names))
            stacks = [(tuple(names[i] for i in stack), count) for stack, count in report.stacks]
        except (ValidationError, IndexError):
            raise ProfileError("the sampler's report cannot be read") from None
        taken, notes = sum(count for _, count in stacks), []
        if report.why_not_perf:
            notes.append(f"Took snapshots: {function_name(report.why_not_perf)}.")
        if report.lost > MAX_LOST_SHARE * (taken + report.lost):
            notes.append("The sampler fell behind, and lost over a quarter of a trial's samples.")
        if report.user_period_ns and taken:
            unseen = cpu_ns / report.user_period_ns * taken / (taken + report.lost) - taken
            stacks.append((("[kernel]",), round(unseen)))
            notes.append(
                "The kernel may not be sampled, so its time is shown as [kernel], with no callers."
            )
        # A target that mostly waits may get no sample, but its trial's latency is still useful.
        return Recording(report.method, Samples(added_up(stacks) or {NOT_SAMPLED: 1}), notes)
