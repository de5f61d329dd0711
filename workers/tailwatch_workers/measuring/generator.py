"""Running `tailwatch-load` on a host, and reading its report."""

import math
import random
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel, ConfigDict, ValidationError

from tailwatch.results.rounds import Problem
from tailwatch.spec.quantities import MINUTE, SECOND
from tailwatch.spec.scenario import Load, Scenario
from tailwatch_workers.hosts.host import Host
from tailwatch_workers.measuring.failures import GeneratorError

MAX_REPORT_BYTES = 32 * 2**20
HTTP2_STREAMS = 100


class Counts(BaseModel):
    planned: int
    sent: int
    unsent: int
    completed: int
    succeeded: int
    failed: int
    timed_out: int
    unfinished: int


class Figures(BaseModel):
    """One side of one load. Keys that nothing here reads are kept, and stored."""

    model_config = ConfigDict(extra="allow")

    duration_ns: int
    counts: Counts
    counters: dict[str, int] = {}
    histograms: dict[str, str] = {}


class Validity(BaseModel):
    problems: list[Problem]


class Report(BaseModel):
    format: Literal["tailwatch-load"]
    version: Literal[1]
    started_unix_ns: int
    validity: Validity
    sides: list[Figures]


@dataclass(frozen=True)
class Schedule:
    """What all generators of a trial share, so that they start and switch sides together."""

    scenario: Scenario
    origins: Sequence[str]
    slice_ns: int | None
    seed: int

    @property
    def warmup_ns(self) -> int:
        return len(self.origins) * self.scenario.warmup

    @property
    def total_ns(self) -> int:
        return len(self.origins) * (self.scenario.warmup + self.scenario.duration)


@dataclass(frozen=True)
class Generator:
    """One host's share of one load."""

    host: Host
    load_index: int
    load: Load
    host_index: int
    hosts_sharing: int
    cpus: Sequence[int]
    may_spin: bool

    @property
    def name(self) -> str:
        return f"load-{self.load_index}"

    @property
    def stagger_ns(self) -> int:
        """How much later than the first host it starts, so that the joint stream is even."""
        if self.load.rps is None or self.load.arrival != "even":
            return 0
        return round(self.host_index * SECOND / self.load.rps)

    def start(self, schedule: Schedule, start_at_unix_ns: int) -> None:
        if self.load.body is not None:
            self.host.write(self.host.dir / f"{self.name}.body", self.load.body.encode())
        self.host.write(self.host.dir / f"{self.name}.json", b"")
        self.host.spawn(
            self.name,
            [
                self.host.places.binaries / "tailwatch-load",
                f"--start-at={start_at_unix_ns}",
                *self._load_flags(),
                *self._schedule_flags(schedule),
            ],
            cpus=sorted(set(self.cpus)),
            stdout=self.host.dir / f"{self.name}.json",
            deadline_ns=self._deadline(schedule),
        )

    def finish(self, schedule: Schedule) -> Report:
        status = self.host.wait(self.name, self._deadline(schedule) + MINUTE)
        if status.code != 0:
            log = self.host.log_tail(self.host.log_path(self.name))
            raise GeneratorError(f"The generator {status.ending()}: {log}")
        content = self.host.read(self.host.dir / f"{self.name}.json", MAX_REPORT_BYTES)
        try:
            report = Report.model_validate_json(content)
        except ValidationError as error:
            raise GeneratorError(f"The generator's report is malformed: {error}") from error
        if len(report.sides) != len(schedule.origins):
            raise GeneratorError("The generator's report lacks a side")
        return report

    def _deadline(self, schedule: Schedule) -> int:
        return self.stagger_ns + schedule.total_ns + 2 * self.load.timeout + MINUTE

    def _load_flags(self) -> list[str]:
        load = self.load
        workers = load.workers * self.hosts_sharing
        connections = math.ceil(load.connections / workers)
        streams = HTTP2_STREAMS if load.protocol == "http2" else 1
        flags = [
            f"--rps={'max' if load.rps is None else f'{load.rps / workers:.9f}'}",
            f"--concurrency={load.workers}",
            f"--connections={connections}",
            f"--max-active-requests={connections * streams}",
            f"--protocol={load.protocol}",
            f"--request-method={load.method}",
            *(f"--request-header={name}: {value}" for name, value in load.headers.items()),
            f"--timeout={load.timeout}ns",
            f"--request-timeout={load.timeout}ns",
            f"--sequencer-idle-strategy={'spin' if self.may_spin else 'sleep'}",
        ]
        if load.arrival != "even":
            flags.append(f"--arrival={load.arrival}")
        if load.loop == "open":
            flags.append("--open-loop")
        if load.body is not None:
            flags.append(f"--request-body-file={self.host.dir / self.name}.body")
        if load.body_size is not None:
            flags.append(f"--request-body-size={load.body_size}")
        return flags

    def _schedule_flags(self, schedule: Schedule) -> list[str]:
        first, *others = (origin + self.load.path for origin in schedule.origins)
        # All generators must agree on the order of slices, but none may echo another's arrivals.
        arrivals = random.Random(f"{schedule.seed} {self.host_index} {self.load_index}")
        slicing = [f"--versus={others[0]}", f"--slice={schedule.slice_ns}ns"] if others else []
        return [
            f"--warmup={schedule.scenario.warmup}ns",
            f"--duration={schedule.scenario.duration}ns",
            f"--seed={schedule.seed}",
            f"--arrival-seed={arrivals.getrandbits(63)}",
            "--prefetch-connections",
            "--no-default-failure-predicates",
            "--output-format=tailwatch",
            *slicing,
            first,
        ]
