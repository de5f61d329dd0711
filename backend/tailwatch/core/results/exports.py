"""Exports one side's trials in the formats of other tools."""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Any

import numpy as np

from tailwatch.core.quantities import MILLISECOND, SECOND
from tailwatch.core.results.histogram import Histogram
from tailwatch.core.results.rounds import Trial

FORTIO_PERCENTILES = (50, 75, 80, 90, 95, 99, 99.9)
# Fortio draws a bar for each bucket, and HdrHistogram's thousands would be too thin to see.
FORTIO_BUCKETS_PER_DECADE = 40


def totals(trials: Sequence[Trial], group: str) -> Counter[str]:
    """Sum the generator's `counts` or `counters` over hosts. Counts cover one kind of load only."""
    summed: Counter[str] = Counter()
    for trial in trials:
        for load in trial.traffic if group == "counts" else trial.loads:
            summed.update(load.get(group, {}))
    return summed


def as_hlog(trials: Sequence[Trial], started: datetime) -> str:
    """HdrHistogram's log: an interval for each load and host of each trial, end to end."""
    lines = [
        "#[Histogram log format version 1.2]",
        f"#[StartTime: {started.timestamp():.3f} (seconds since epoch), {started.isoformat()}]",
        '"StartTimestamp","Interval_Length","Interval_Max","Interval_Compressed_Histogram"',
    ]
    elapsed = 0.0
    for trial in trials:
        length = trial.duration_ns / SECOND
        for encoded in trial.latency:
            most = Histogram.merge([encoded]).value_at(1) / MILLISECOND
            lines.append(f"{elapsed:.3f},{length:.3f},{most:.3f},{encoded}")
        elapsed += length
    return "\n".join(lines) + "\n"


def as_fortio(
    trials: Sequence[Trial],
    started: datetime,
    *,
    labels: str,
    url: str,
    rate: float | None,
    connections: int,
) -> dict[str, Any]:
    counts, counters = totals(trials, "counts"), totals(trials, "counters")
    duration_ns = sum(trial.duration_ns for trial in trials)
    # Statuses are counted by class. Fortio's -1 is a request that got no reply.
    codes = {f"{digit}00": counters[f"benchmark.http_{digit}xx"] for digit in range(1, 6)}
    codes["-1"] = counts["sent"] - counts["completed"]
    return {
        "RunType": "HTTP",
        "Labels": labels,
        "StartTime": started.isoformat(),
        "RequestedQPS": "max" if rate is None else f"{rate:.10g}",
        "RequestedDuration": f"{duration_ns / SECOND:.10g}s",
        "ActualQPS": counts["completed"] * SECOND / max(1, duration_ns),
        "ActualDuration": duration_ns,
        "NumThreads": connections,
        "DurationHistogram": _fortio_histogram(
            Histogram.merge(encoded for trial in trials for encoded in trial.latency)
        ),
        "RetCodes": {code: count for code, count in codes.items() if count},
        "URL": url,
    }


def _fortio_histogram(merged: Histogram) -> dict[str, Any]:
    if not merged.count:
        zeros = dict.fromkeys(("Count", "Min", "Max", "Sum", "Avg", "StdDev"), 0)
        return zeros | {"Data": [], "Percentiles": []}
    deviations = merged.lows + merged.widths / 2 - merged.mean
    return {
        "Count": merged.count,
        "Min": int(merged.lows[0]) / SECOND,
        "Max": merged.value_at(1) / SECOND,
        "Sum": merged.mean * merged.count / SECOND,
        "Avg": merged.mean / SECOND,
        "StdDev": float(np.average(deviations**2, weights=merged.counts)) ** 0.5 / SECOND,
        "Data": list(_fortio_buckets(merged)),
        "Percentiles": [
            {"Percentile": each, "Value": merged.value_at(each / 100) / SECOND}
            for each in FORTIO_PERCENTILES
        ],
    }


def _fortio_buckets(merged: Histogram) -> Iterator[dict[str, float]]:
    places = (np.log10(np.maximum(merged.lows, 1)) * FORTIO_BUCKETS_PER_DECADE).astype(int)
    so_far = 0
    for place in np.unique(places):
        own = np.flatnonzero(places == place)
        count = int(merged.counts[own].sum())
        so_far += count
        yield {
            "Start": int(merged.lows[own[0]]) / SECOND,
            "End": int(merged.lows[own[-1]] + merged.widths[own[-1]]) / SECOND,
            "Percent": 100 * so_far / merged.count,
            "Count": count,
        }
