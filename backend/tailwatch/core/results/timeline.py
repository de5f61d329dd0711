"""One side's figures over time: its trials' windows, laid end to end."""

from collections.abc import Iterator, Sequence
from typing import Literal

from pydantic import BaseModel, Field

from tailwatch.core.quantities import SECOND
from tailwatch.core.results.downsample import downsample
from tailwatch.core.results.rounds import Reading, Trial

MAX_POINTS = 400

Quantity = Literal["replies", "errors", "p50", "p99", "cpu", "rss"]
_Stretch = tuple[Quantity, float, float, float]
"""A quantity, its value, and the start and end of the time for which the value holds."""


class Course(BaseModel):
    seconds: list[float] = Field([], description="The middle of the time that each value is for.")
    values: list[float] = []
    rounds: list[int] = []


def timeline(trials: Sequence[Trial]) -> dict[Quantity, Course]:
    """Responses and errors are per second, latencies in ns, CPU in cores and memory in bytes."""
    courses: dict[Quantity, Course] = {}
    elapsed = 0.0
    for number, trial in enumerate(trials, 1):
        length = trial.duration_ns / SECOND
        for quantity, value, start, end in (*_traffic(trial, length), *_usage(trial, length)):
            course = courses.setdefault(quantity, Course())
            course.seconds.append(elapsed + (start + end) / 2)
            course.values.append(value)
            course.rounds.append(number)
        elapsed += length
    return {quantity: _thinned(course) for quantity, course in courses.items()}


def _traffic(trial: Trial, length: float) -> Iterator[_Stretch]:
    """Percentiles cannot be added up, so latency is that of the slowest load and host."""
    by_start: dict[int, list[dict[str, int]]] = {}
    for entry in (entry for load in trial.traffic for entry in load.get("seconds", ())):
        by_start.setdefault(entry["second"], []).append(entry)
    starts = sorted(start for start in by_start if start < length)
    for start, end in zip(starts, [*starts[1:], length], strict=False):
        entries = by_start[start]
        yield "replies", sum(each["completed"] for each in entries) / (end - start), start, end
        yield "errors", sum(each["errors"] for each in entries) / (end - start), start, end
        if p50 := max(each["p50_ns"] or 0 for each in entries):
            yield "p50", p50, start, end
            yield "p99", max(each["p99_ns"] or 0 for each in entries), start, end


def _usage(trial: Trial, length: float) -> Iterator[_Stretch]:
    start = 0.0
    for reading in trial.readings or _from_totals(trial, length):
        if (end := reading.until_ns / SECOND) > start:
            yield "cpu", reading.cpu_ns / SECOND / (end - start), start, end
            yield "rss", reading.rss_bytes, start, end
            start = end


def _from_totals(trial: Trial, length: float) -> Iterator[Reading]:
    """A single reading computed from the metrics, for trials that were stored without any."""
    metrics = trial.metrics
    if {"cpu_per_request", "requests", "rss"} <= metrics.keys():
        cpu_ns, rss = round(metrics["cpu_per_request"] * metrics["requests"]), round(metrics["rss"])
        yield Reading(until_ns=round(length * SECOND), cpu_ns=cpu_ns, rss_bytes=rss)


def _thinned(course: Course) -> Course:
    kept = downsample([course.values], MAX_POINTS)
    return Course(**{name: [column[index] for index in kept] for name, column in course})
