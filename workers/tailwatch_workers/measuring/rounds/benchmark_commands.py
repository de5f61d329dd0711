"""One run of a scenario's command for one side, and the results that it gave."""

import io
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from tailwatch.core import formats
from tailwatch.core.errors import TailwatchError
from tailwatch.core.quantities import MINUTE
from tailwatch.core.spec.command import BenchmarkCommand
from tailwatch.core.spec.scenario import Scenario
from tailwatch_workers.hosts.channel import HostError, printable
from tailwatch_workers.hosts.host import Host
from tailwatch_workers.measuring.common.errors import CommitError
from tailwatch_workers.measuring.common.sides import Installed
from tailwatch_workers.measuring.targets.cpu_placement import choose_cores
from tailwatch_workers.measuring.targets.helpers import removing_files

MAX_RESULTS_BYTES = 64 * 2**20
MAX_BENCHMARKS = 1000
# Google Benchmark reads its flags from these too. Its table keeps only three digits.
_ASKING_FOR_JSON = {"BENCHMARK_FORMAT": "json"}


@dataclass(frozen=True)
class CommandRun:
    host: Host
    installed: Installed
    name: str
    scenario: Scenario
    command: BenchmarkCommand
    variant: str | None = None

    def results(self) -> formats.Imported:
        """Raises CommitError if the command fails, or gives nothing that can be read."""
        self._run()
        content, where = self._output()
        try:
            imported = formats.read(
                io.BytesIO(content), where, self.command.format, self._processors
            )
        except TailwatchError as error:
            cause = printable(self.host.redact(str(error))).rstrip(".")[:1000]
            raise self.failure(f"gave no results: {cause}") from error
        if any(result.commit for result in imported.results):
            raise self.failure("gave a history, and not the results of one run")
        if (count := len(imported.results) + len(imported.failed)) > MAX_BENCHMARKS:
            raise self.failure(f"ran {count:,} benchmarks, and the limit is {MAX_BENCHMARKS:,}")
        return imported

    def failure(self, what: str) -> CommitError:
        """With both streams, since `go test` and pytest explain a failure on standard output."""
        tails = map(self.host.log_tail, (self._stdout, self.host.log_path(self._process)))
        variant = f" for {self.variant}" if self.variant else ""
        what = f"the command of {self.name}{variant} {what}"
        return CommitError(self.installed.source.commit, what, "\n".join(filter(None, tails)))

    @property
    def _process(self) -> str:
        return f"{self.installed.name}-command"

    @property
    def _stdout(self) -> PurePosixPath:
        return self.host.log_path(f"{self._process}-stdout")

    @property
    def _cpus(self) -> Sequence[int]:
        cpus = self.host.machine.cpus
        return choose_cores(cpus, [cpu.id for cpu in cpus], self.command.cores, None)

    @property
    def _processors(self) -> int | None:
        """Go's GOMAXPROCS, unless the command chooses its own."""
        script = self.command.script_for(self.variant)
        is_chosen = re.search(r"[-.]cpu\b|GOMAXPROCS", " ".join([script.run, *script.env]))
        return None if is_chosen else len(self._cpus)

    def _run(self) -> None:
        host, installed = self.host, self.installed
        script, folder = self.command.script_for(self.variant), installed.directory(host)
        parameters = {f"PARAM_{k.upper()}": value for k, value in self.scenario.parameters.items()}
        # What an earlier trial wrote, or the commit holds, must not pass for this one's.
        if self.command.output:
            host.remove(folder / self.command.output)
        host.write(self._stdout, b"")
        with (
            removing_files(installed.filler(host).having(parameters)) as filler,
            host.stopping(self._process),
        ):
            host.spawn(
                self._process,
                ["/bin/sh", "-ec", script.run],
                cwd=folder,
                env=_ASKING_FOR_JSON | installed.script_env(script, filler),
                cpus=self._cpus,
                stdout=self._stdout,
                deadline_ns=script.timeout,
            )
            status = host.wait(self._process, script.timeout + MINUTE)
        if status.code != 0 or status.timed_out:
            raise self.failure(status.ending())

    def _output(self) -> tuple[bytes, str]:
        """With what to call it."""
        if path := self.command.output:
            return self._read(self.installed.directory(self.host) / path, path), path
        if written := self._read(self.installed.output_path(self.host), "$TAILWATCH_OUTPUT"):
            return written, "$TAILWATCH_OUTPUT"
        return self._read(self._stdout, "its output"), "its output"

    def _read(self, path: PurePosixPath, shown: str) -> bytes:
        try:
            return self.host.read(path, MAX_RESULTS_BYTES)
        except HostError as error:
            if error.code == "too_large":
                limit = f"{MAX_RESULTS_BYTES // 2**20} MiB"
                raise self.failure(f"wrote over {limit} to {shown}") from error
            if error.code in ("not_found", "not_a_file"):
                raise self.failure(f"wrote no file {shown}") from error
            raise
