"""Google Benchmark's JSON."""

from collections.abc import Sequence

from pydantic import BaseModel, ConfigDict

from tailwatch.formats import figures
from tailwatch.formats.collector import Collector
from tailwatch.formats.documents import Document, checked
from tailwatch.formats.figures import Metrics
from tailwatch.formats.model import FormatError, Quantity
from tailwatch.formats.source import json_reader

_AGGREGATES = {"mean", "median", "stddev", "cv", "BigO", "RMS"}
_BOOKKEEPING = {
    *("family_index", "per_family_instance_index", "repetitions", "repetition_index"),
    *("threads", "iterations"),
}


class Entry(BaseModel):
    model_config = ConfigDict(extra="allow")

    name: str
    run_name: str | None = None
    run_type: str | None = None
    aggregate_name: str | None = None
    real_time: float | None = None
    cpu_time: float | None = None
    time_unit: str = "ns"
    error_occurred: bool = False
    error_message: str = ""
    skipped: bool = False


class _Report(BaseModel):
    benchmarks: list[Entry]


def _read(documents: list[Document], out: Collector) -> None:
    add_entries([each for one in documents for each in checked(_Report, one).benchmarks], out)
    contexts = [one["context"] for one in documents if isinstance(one["context"], dict)]
    if any(context.get("cpu_scaling_enabled") is True for context in contexts):
        out.warn("CPU frequency scaling was on, which makes times noisy.")


def add_entries(entries: Sequence[Entry], out: Collector) -> None:
    names = {entry.name for entry in entries}
    benchmarks: dict[str, dict[str, list[Entry]]] = {}
    for entry in entries:
        name, aggregate = _split(entry, names)
        benchmarks.setdefault(name, {}).setdefault(aggregate, []).append(entry)
    out.expect(len(benchmarks))
    for name, kinds in benchmarks.items():
        # With --benchmark_report_aggregates_only there are no repetitions.
        runs = kinds.get("") or kinds.get("median") or kinds.get("mean") or []
        if failed := [run for run in runs if run.error_occurred]:
            out.fail(name, failed[0].error_message or "it reported an error")
        elif any(run.skipped for run in runs):
            out.warn(f"{name} was skipped.")
        elif any(run.real_time is None for run in runs):
            out.fail(name, "it has no real_time")
        elif runs:
            figures.add_repetitions(out, name, [_metrics(run) for run in runs])


def _split(entry: Entry, names: set[str]) -> tuple[str, str]:
    """The benchmark's name, and which aggregate of it this is, if any."""
    base, _, suffix = entry.name.rpartition("_")
    if entry.run_type == "aggregate":
        return entry.run_name or base, entry.aggregate_name or suffix
    # With no run_type, only its siblings tell an aggregate from a benchmark named BM_mean.
    has_siblings = {f"{base}_mean", f"{base}_stddev"} <= names or f"{base}_BigO" in names
    if entry.run_type is None and has_siblings and (suffix in _AGGREGATES or base in names):
        return (base, suffix) if suffix in {*_AGGREGATES, "min", "max"} else (entry.name, "")
    return entry.name, ""


def _metrics(entry: Entry) -> Metrics:
    if (unit := figures.TIME_UNITS.get(entry.time_unit)) is None:
        raise FormatError(f"{entry.name!r:.80} has the unknown time unit {entry.time_unit!r:.20}")
    times = {"time": entry.real_time, "cpu_time": entry.cpu_time}
    metrics = {name: figures.time(each * unit) for name, each in times.items() if each is not None}
    for name, value in sorted((entry.model_extra or {}).items()):
        if not isinstance(value, float) or name in _BOOKKEEPING:
            continue
        if name == "bytes_per_second":
            metrics["bandwidth"] = figures.bandwidth(value)
        elif name == "allocs_per_iter":
            metrics["allocations"] = figures.count(value)
        elif name == "max_bytes_used":
            metrics[name] = Quantity(value, "bytes", False)
        else:
            metrics |= figures.counter(name, value, "items/s" if name == "items_per_second" else "")
    return metrics


READER = json_reader("google-benchmark", lambda one: one.keys() >= {"context", "benchmarks"}, _read)
