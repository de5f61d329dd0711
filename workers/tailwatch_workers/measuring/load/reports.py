"""The report of `tailwatch-load`. It comes from a host, so it is validated before use."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from tailwatch.core.results.load_figures import IdleCounts, Search, TraceCounts, Traced
from tailwatch.core.results.rounds import Problem


class Counts(BaseModel):
    planned: int
    sent: int
    unsent: int
    completed: int
    succeeded: int
    failed: int
    timed_out: int
    unfinished: int


class Traffic(BaseModel):
    counts: Counts
    counters: dict[str, int] = {}
    histograms: dict[str, str] = {}
    body_bytes: int = 0
    reported: dict[str, float] = {}
    """Another tool's own figures, by metric."""


class Idle(IdleCounts):
    connect: str | None = None


class Traces(TraceCounts):
    slowest: list[Traced]


class WorkerSamples(BaseModel):
    """The output of `--samples`: one column for each property of the sampled requests."""

    stride: int
    names: list[str]
    due_unix_ns: list[int]
    latency_ns: list[int]
    first_byte_ns: list[int | None]
    name_index: list[int]
    late: list[tuple[int, int]]


class SideReport(Traffic):
    """One side's figures for one load. Keys that are not declared here are still stored."""

    model_config = ConfigDict(extra="allow")

    duration_ns: int
    tool: str | None = None
    requests: dict[str, Traffic] = {}
    idle: Idle | None = None
    capacity: Search | None = None
    traces: Traces | None = None
    samples: list[WorkerSamples] = Field(default=[], exclude=True)
    objection: str = Field(default="", exclude=True)


class Validity(BaseModel):
    problems: list[Problem]


class Report(BaseModel):
    format: Literal["tailwatch-load"]
    version: Literal[1]
    started_unix_ns: int
    validity: Validity
    sides: list[SideReport]
    failure_predicate: str | None = None
