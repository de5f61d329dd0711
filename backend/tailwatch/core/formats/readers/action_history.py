"""The data.js in which github-action-benchmark keeps a whole history."""

import re
from collections import Counter
from dataclasses import replace
from datetime import UTC, datetime
from statistics import median
from typing import Any

from pydantic import BaseModel, Field

from tailwatch.core.formats.common import figures
from tailwatch.core.formats.common.collector import Collector, clean_name
from tailwatch.core.formats.common.json_documents import Document, checked
from tailwatch.core.formats.common.model import Quantity, Recorded
from tailwatch.core.formats.common.source import json_reader, only
from tailwatch.core.formats.readers.go_test import metric_in
from tailwatch.core.metrics.benchmark_names import numbered

_BIGGER_IS_BETTER = {"benchmarkjs", "pytest", "customBiggerIsBetter"}
_REPEATING = {"go", "googlecpp"}
_TIME_WORDS = {"nanoseconds": "ns", "microseconds": "us", "milliseconds": "ms", "seconds": "s"}
_TIME = re.compile(rf"({figures.TIME_UNIT})(?:/op|/iter)?")
_GO_PAIR = re.compile(rf"({figures.NUMBER}) ++(\S++)")


class _Author(BaseModel):
    name: str | None = None


class _Commit(BaseModel):
    id: str = Field(pattern="^[0-9a-fA-F]{7,64}$")
    message: str | None = None
    timestamp: str | None = None
    author: _Author | None = None


class _Bench(BaseModel):
    name: str
    value: Any = None
    unit: str | None = None


class _Entry(BaseModel):
    commit: _Commit
    date: float = Field(ge=0, lt=1e14)
    tool: str
    benches: list[_Bench]


class _History(BaseModel):
    entries: dict[str, list[_Entry]]


def _read(documents: list[Document], out: Collector) -> None:
    suites = checked(_History, only(documents)).entries
    out.expect(sum(len(entry.benches) for each in suites.values() for entry in each), history=True)
    for suite, entries in sorted(suites.items()):
        for entry in entries:
            commit = _recorded(entry, suite)
            for name, metrics in _benchmarks(entry, out).items():
                out.add(name, metrics, commit=commit)


def _benchmarks(entry: _Entry, out: Collector) -> dict[str, figures.Metrics]:
    """The action keeps no package or file, so only a name that comes again at once is a repeat."""
    found: dict[str, dict[str, list[Quantity]]] = {}
    uses, previous = Counter[str](), None
    for bench in entry.benches:
        name, metrics = _values(entry.tool, bench, out)
        if name != previous or entry.tool not in _REPEATING:
            uses[name] += 1
        previous = name
        if uses[name] > 1:
            out.warn(f"Several results are named {name}. The later ones are numbered.")
        for metric, quantity in metrics.items():
            found.setdefault(numbered(name, uses[name]), {}).setdefault(metric, []).append(quantity)
    return {
        name: {metric: _median(each) for metric, each in metrics.items()}
        for name, metrics in found.items()
    }


def _median(repeats: list[Quantity]) -> Quantity:
    return replace(repeats[0], value=median(each.value for each in repeats))


def _recorded(entry: _Entry, suite: str) -> Recorded:
    commit = entry.commit
    try:
        moment = datetime.fromisoformat(commit.timestamp or "")
        committed_at = moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC)
    except (ValueError, OverflowError):
        committed_at = None
    author = commit.author.name if commit.author else None
    return Recorded(
        sha=commit.id.lower(),
        measured_at=datetime.fromtimestamp(entry.date / 1000, UTC),
        committed_at=committed_at,
        message=clean_name(commit.message.partition("\n")[0]) if commit.message else "",
        author=clean_name(author) if author else "",
        tool=clean_name(entry.tool),
        suite=clean_name(suite),
    )


def _values(tool: str, bench: _Bench, out: Collector) -> tuple[str, figures.Metrics]:
    name, unit = clean_name(bench.name), (bench.unit or "").strip()
    first, *rest = unit.split(maxsplit=1) or [""]
    # The rest of Go's line is in the unit, and again as benches named "X - B/op".
    name = name.removesuffix(f" - {first}") if tool == "go" else name
    try:
        value = float(bench.value)
    except (TypeError, ValueError):
        out.warn(f"Some values of {name} are not numbers, and are left out.")
        return name, {}
    metrics = metric_in(first, value) if tool == "go" else _metric(tool, unit, value)
    for number, its_unit in _GO_PAIR.findall("".join(rest)) if tool == "go" else []:
        metrics |= metric_in(its_unit, float(number))
    if "time" in metrics and metrics["time"].value <= 0:
        out.warn(f"Some times of {name} are 0, as after a failure, and are left out.")
        del metrics["time"]
    return name, metrics


def _metric(tool: str, unit: str, value: float) -> figures.Metrics:
    # JMH has modes of both directions, which only the unit tells apart.
    higher = tool in _BIGGER_IS_BETTER or (tool == "jmh" and unit.startswith("ops/"))
    time = _TIME.fullmatch(_TIME_WORDS.get(unit.lower(), unit))
    if time and time[1] != "m" and not higher:
        return {"time": figures.time(value * figures.TIME_UNITS[time[1]])}
    return {"value": Quantity(value, unit and clean_name(unit), higher)}


def _is_history(document: Document) -> bool:
    return isinstance(document.get("entries"), dict) and bool(
        {"lastUpdate", "repoUrl"} & set(document)
    )


READER = json_reader("github-action-benchmark", _is_history, _read)
