"""Takes the stacks of one running target during one window."""

import math
from dataclasses import dataclass, field, replace
from typing import Literal

from pydantic import BaseModel, ValidationError

from tailwatch.formats.pprof import looks_like_pprof, read_pprof
from tailwatch.formats.stacks import (
    MAX_PROFILE_BYTES,
    ProfileError,
    Samples,
    added_up,
    function_name,
    read_folded,
)
from tailwatch.results.profiles import Method
from tailwatch.results.units import Unit
from tailwatch.spec.load import Load
from tailwatch.spec.profiling import Profiling
from tailwatch.spec.quantities import MINUTE, SECOND
from tailwatch.spec.scripts import Script
from tailwatch_workers.hosts.channel import HostError
from tailwatch_workers.hosts.host import Host, Usage
from tailwatch_workers.measuring.helpers import removing_files
from tailwatch_workers.measuring.processes import TargetProcess
from tailwatch_workers.measuring.targets import RunningTarget

# Reading the debug information of a very large program.
NAMING_NS = MINUTE
MAX_LOST_SHARE = 0.25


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
    """With `utilisation`, None for a target whose processes are not ours to see."""
    utilisation: float | None = None


class Sampler:
    def __init__(self, host: Host, target: RunningTarget, settings: Profiling) -> None:
        self._host, self._target, self._settings = host, target, settings
        self._installed = target.endpoint.installed
        self.name = f"{self._installed.name}-profile"
        self._agent = host.places.binaries / "tailwatch-agent"
        self._output = host.dir / f"{self.name}.out"

    def record(self, opens: int, ends: int) -> Recording:
        """The instants are on the host's clock. It returns after the second."""
        host, endpoint = self._host, self._target.endpoint
        names = [self._target.process] if self._target.process else []
        first, last = host.sample_at(names, opens), host.sample_at(names, ends)
        host.write(self._output, b"")
        if command := self._settings.command:
            variables = self._variables(ends - opens)
            before = first()
            content = self._run(command, variables, ends - opens)
        else:
            content = self._sample(opens, ends)
            before = first()
        used = (endpoint.usage_in(before), endpoint.usage_in(last())) if names else None
        cpu_ns = max(0, used[1].cpu_ns - used[0].cpu_ns) if used else None
        method, samples, notes = (
            ("command", self._read(content), []) if command else self._report(content, cpu_ns or 0)
        )
        if used is None or cpu_ns is None:
            return Recording(method, samples, notes)
        return Recording(
            method, samples, notes, cpu_ns, cpu_ns / (ends - opens) / self._lanes(used[1])
        )

    def _lanes(self, usage: Usage) -> float:
        return min(self._target.endpoint.capacity, max(1, usage.threads))

    @property
    def _subject(self) -> list[str]:
        name = self._installed.name
        container = self._host.containers.get(name)
        inside = [f"--container={container}"] if container else []
        return [f"--dir={self._host.dir}", f"--name={name}", *inside]

    def _sample(self, opens: int, ends: int) -> bytes:
        method = self._settings.method
        flags = [f"--from={opens}", f"--until={ends}", *[f"--method={method}"] * (method != "auto")]
        # The window opens after the warm-up, whose length only the host's clock tells.
        deadline = ends - self._host.sample_at([])().unix_ns + NAMING_NS
        argv = [str(self._agent), "profile", *self._subject, *flags]
        self._host.spawn(self.name, argv, stdout=self._output, deadline_ns=deadline)
        return self._finish("the sampler", deadline)

    def _variables(self, window_ns: int) -> dict[str, str]:
        endpoint = self._target.endpoint
        variables = {
            "PROFILE_SECONDS": str(max(1, math.floor(window_ns / SECOND))),
            "URL": endpoint.base_url(Load()),
        }
        if isinstance(endpoint, TargetProcess):
            pids = self._host.shell(
                f"{self.name}-pids", '"$@"', self._agent, "pids", *self._subject
            )
            variables |= endpoint.listener.variables()
            variables |= {"PIDS": pids.strip(), "PID": pids.strip().partition(" ")[0]}
        return variables

    def _run(self, command: Script, variables: dict[str, str], window_ns: int) -> bytes:
        host, deadline = self._host, window_ns + min(command.timeout, self._settings.budget)
        own = replace(self._installed.filler(host), secret_folder=host.dir / "secrets" / self.name)
        with removing_files(own.having(variables)) as filler:
            host.spawn(
                self.name,
                ["/bin/sh", "-ec", command.run],
                cwd=self._installed.directory(host),
                env={**filler.with_env(command.env).variables, "PROFILE_OUTPUT": str(self._output)},
                deadline_ns=deadline,
            )
            return self._finish("profile.command", deadline)

    def _finish(self, what: str, deadline_ns: int) -> bytes:
        host = self._host
        status = host.wait(self.name, deadline_ns + MINUTE)
        if status.code != 0:
            log = host.log_tail(host.log_path(self.name))
            raise ProfileError(f"{what} {status.ending()}" + f": {log}" * bool(log))
        try:
            content = host.read(self._output, MAX_PROFILE_BYTES)
        except HostError as error:
            if error.code not in ("too_large", "not_found", "not_a_file"):
                raise
            limit = f"{MAX_PROFILE_BYTES // 2**20} MiB"
            raise ProfileError(f"{what} removed its output, or wrote over {limit}") from error
        host.remove(self._output)
        return content

    def _read(self, content: bytes) -> Samples:
        settings = self._settings
        try:
            if looks_like_pprof(content):
                return read_pprof(content, settings.sample_type)
            unit = None if settings.unit == "cpu" else Unit(settings.unit)
            return read_folded(self._host.redact(content.decode(errors="replace")), unit)
        except ProfileError as error:
            raise ProfileError(f"cannot read what profile.command wrote: {error}") from None

    @staticmethod
    def _report(content: bytes, cpu_ns: int) -> tuple[Method, Samples, list[str]]:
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
            notes.append("The kernel may not be sampled, so its time is charged to no caller.")
        return report.method, Samples(added_up(stacks)), notes
