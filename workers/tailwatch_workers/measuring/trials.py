"""From the generators' and the host's raw figures to one number per metric."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from tailwatch.results.histogram import Histogram
from tailwatch.results.metrics import METRICS, PROCESS_METRICS
from tailwatch.results.rounds import Reading, Trial
from tailwatch.spec.quantities import SECOND
from tailwatch.spec.scenario import Load
from tailwatch_workers.hosts.host import Usage
from tailwatch_workers.measuring.generator import Figures, Generator

_CONNECTION_FAILURES = "benchmark.pool_connection_failure"
# Reading a target's usage takes about a millisecond on its host, which short trials are spared.
LEAST_READING_NS = 2 * SECOND
MAX_READINGS = 60
MAX_STORED_SECONDS = 300


@dataclass(frozen=True)
class Observed:
    """What the host saw of one side."""

    at_start: Usage
    at_end: Usage
    resting_cpu: float | None
    startup_ns: int
    cpus: float
    midway: Sequence[tuple[int, Usage]] = ()
    """At each of the `reading_times`."""


def reading_times(duration_ns: int) -> range:
    """When to read the target's usage within a window, on the side's own clock."""
    step = max(LEAST_READING_NS, math.ceil(duration_ns / MAX_READINGS / SECOND) * SECOND)
    return range(step, duration_ns - step // 2 + 1, step)


def make_trial(loads: Sequence[tuple[Generator, Figures]], observed: Observed) -> Trial:
    encoded = (_latency(generator.load, figures) for generator, figures in loads)
    latency = [histogram for histogram in encoded if histogram]
    merged = Histogram.merge(latency)
    counts = [figures.counts for _, figures in loads]
    sent = sum(count.sent for count in counts)
    # A request that found no connection because connecting failed is an error too.
    tried = sent + sum(f.counts.unsent for _, f in loads if f.counters.get(_CONNECTION_FAILURES))
    succeeded = sum(count.succeeded for count in counts)
    duration_ns = max(1, *(figures.duration_ns for _, figures in loads))
    cpu_ns = max(0, observed.at_end.cpu_ns - observed.at_start.cpu_ns)

    metrics = _latency_metrics(merged) | {
        "throughput": succeeded * SECOND / duration_ns,
        "requests": sent,
        "errors": tried - succeeded,
        "rss": observed.at_end.rss_bytes,
        "vsz": observed.at_end.vsz_bytes,
        "startup": observed.startup_ns,
    }
    if sent:
        metrics |= {"error_rate": 1 - succeeded / tried, "cpu_per_request": cpu_ns / sent}

    # A server that waits is busy too, which Little's law sees and the CPU clock does not.
    from_send = (figures.histograms.get("request_to_response") for _, figures in loads)
    service = Histogram.merge(histogram for histogram in from_send if histogram)
    service_ns = service.value_at(0.5) if service.count else 0
    busy_ns = max(cpu_ns, sent * service_ns)
    lanes = min(observed.cpus, max(1, observed.at_end.threads))
    return Trial(
        metrics=metrics,
        latency=latency,
        utilisation=busy_ns / duration_ns / lanes,
        service_ns=service_ns,
        resting_cpu=observed.resting_cpu,
        loads=[_for_storage(generator, figures) for generator, figures in loads],
        readings=_readings(observed, duration_ns),
    )


def seen_from_outside(trial: Trial) -> Trial:
    metrics = {name: value for name, value in trial.metrics.items() if name not in PROCESS_METRICS}
    return trial.model_copy(update={"metrics": metrics, "readings": []})


def _readings(observed: Observed, duration_ns: int) -> list[Reading]:
    usages = [(0, observed.at_start), *observed.midway, (duration_ns, observed.at_end)]
    return [
        Reading(until_ns=until, cpu_ns=max(0, now.cpu_ns - before.cpu_ns), rss_bytes=now.rss_bytes)
        for (_, before), (until, now) in pairwise(usages)
    ]


def _latency(load: Load, figures: Figures) -> str | None:
    # A paced request is late from when it was due. A flat-out one is never due.
    return figures.histograms.get("scheduled_to_response" if load.rps else "request_to_response")


def _latency_metrics(histogram: Histogram) -> dict[str, float]:
    if not histogram.count:
        return {}
    return {"mean": histogram.mean, "max": histogram.value_at(1)} | {
        name: histogram.value_at(metric.quantile)
        for name, metric in METRICS.items()
        if name.startswith("p") and metric.quantile and histogram.count >= metric.min_samples
    }


def _for_storage(generator: Generator, figures: Figures) -> dict[str, object]:
    latency, counts = _latency(generator.load, figures), figures.counts
    metrics = _latency_metrics(Histogram.merge([latency] if latency else [])) | {
        "throughput": counts.succeeded * SECOND / max(1, figures.duration_ns),
        "requests": counts.sent,
        "errors": counts.sent - counts.succeeded,
    }
    stored = figures.model_dump()
    stored |= {"host": generator.host.name, "load": generator.load_index, "metrics": metrics}
    if len(stored.get("workers", ())) == 1:
        del stored["workers"]  # A lone worker's figures only repeat the totals.
    if len(stored.get("seconds", ())) > MAX_STORED_SECONDS:
        stored["seconds"] = _fewer(stored["seconds"])
    return stored


def _fewer(seconds: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Each entry stands for the time up to the next, with the latency of its worst second."""
    step = math.ceil(len(seconds) / MAX_STORED_SECONDS)
    return [
        {"second": group[0]["second"]}
        | {name: sum(each[name] for each in group) for name in ("completed", "errors")}
        | {name: max(each[name] or 0 for each in group) or None for name in ("p50_ns", "p99_ns")}
        for group in (seconds[start : start + step] for start in range(0, len(seconds), step))
    ]
