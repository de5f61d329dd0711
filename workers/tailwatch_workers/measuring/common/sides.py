"""One side of a comparison, on its hosts, and how the spec's own commands are run for it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from tailwatch.core.quantities import MINUTE
from tailwatch.core.spec.references import NAME, SecretScope
from tailwatch.core.spec.scripts import Script
from tailwatch.core.spec.target import Helper, Process
from tailwatch_workers.hosts.channel import HostError
from tailwatch_workers.hosts.host import Host
from tailwatch_workers.hosts.roles import Hosts
from tailwatch_workers.measuring.common.context import NO_SECRETS, Secrets
from tailwatch_workers.measuring.common.errors import CommitError
from tailwatch_workers.measuring.common.sources import Source
from tailwatch_workers.measuring.common.templates import Filler

MAX_OUTPUT_BYTES = 2**16


def host_for(helper: Helper, hosts: Hosts) -> Host:
    return hosts.generators[0] if helper.host == "generator" else hosts.target


@dataclass(frozen=True)
class Installed:
    """A side's own copy of a build, so that what it writes harms neither cache nor other side."""

    source: Source
    name: str
    variables: Mapping[Host, Mapping[str, str]]
    """For each host that has the copy, what its commands are told there."""
    templates: Mapping[str, str] = field(default_factory=dict)
    secrets: Secrets = NO_SECRETS

    def directory(self, host: Host) -> PurePosixPath:
        return host.dir / self.name

    def filler(self, host: Host) -> Filler:
        folder, variables = host.dir / "secrets" / self.name, self.variables[host]
        return Filler(host, self.source.commit, self.secrets, SecretScope.TARGET, folder, variables)

    def failure(self, host: Host, process: str, what: str) -> CommitError:
        return CommitError(self.source.commit, what, host.log_tail(host.log_path(process)))

    def write_files(self, process: Process, filler: Filler) -> None:
        host = filler.host
        templates = {path: self.templates[origin] for path, origin in process.templates.items()}
        for path, text in (templates | process.files).items():
            used = len(filler.used)
            content = filler.text(text, process.templates.get(path, f"files.{path}"))
            is_private = len(filler.used) > used or any(v in content for v in filler.used.values())
            # Removed first, since a file that is overwritten keeps its mode.
            host.remove(self.directory(host) / path)
            host.write(
                self.directory(host) / path, content.encode(), 0o600 if is_private else 0o644
            )

    def output_path(self, host: Host) -> PurePosixPath:
        return host.dir / "outputs" / self.name

    def script_env(self, script: Script, filler: Filler) -> dict[str, str]:
        """Also gives the script an empty $TAILWATCH_OUTPUT."""
        output = self.output_path(filler.host)
        filler.host.write(output, b"")
        own = {name: filler.text(value, f"env.{name}") for name, value in script.env.items()}
        return {**filler.variables, **own, "TAILWATCH_OUTPUT": str(output)}

    def run(self, key: str, script: Script | None, filler: Filler) -> dict[str, str]:
        """Run one of the spec's scripts to its end, and return the values that it wrote."""
        if script is None:
            return {}
        host, name = filler.host, f"{self.name}-script"
        with host.stopping(name):
            host.spawn(
                name,
                ["/bin/sh", "-ec", script.run],
                cwd=self.directory(host),
                env=self.script_env(script, filler),
                deadline_ns=script.timeout,
            )
            status = host.wait(name, script.timeout + MINUTE)
        values = self.take_output(key, host, secret=True, strict=status.code == 0)
        if status.code != 0:
            raise self.failure(host, name, f"{key} {status.ending()}")
        return values

    def take_output(self, key: str, host: Host, *, secret: bool, strict: bool) -> dict[str, str]:
        path, commit = self.output_path(host), self.source.commit
        try:
            text = host.read(path, MAX_OUTPUT_BYTES).decode(errors="replace")
        except HostError as error:
            if error.code not in ("too_large", "not_found"):
                raise
            limit = f"{MAX_OUTPUT_BYTES // 1024} KiB"
            raise CommitError(commit, f"{key} removed its output, or wrote over {limit}") from error
        host.remove(path)
        values = {}
        for number, line in enumerate(text.splitlines(), start=1):
            if pair := re.fullmatch(f"({NAME})=(.*)", line.strip()):
                values[pair[1]] = pair[2]
            elif line.strip() and strict:
                raise CommitError(commit, f"line {number} of {key}'s output is not NAME=VALUE")
        for each in self.variables if secret else ():
            each.hide(values.values())
        return values
