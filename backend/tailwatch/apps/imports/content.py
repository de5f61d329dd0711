"""An imported file's results, by commit. It needs no Django, so the CLI can use it too."""

import re
from collections.abc import Iterator, Mapping
from typing import Literal, Self

from pydantic import BaseModel

from tailwatch.adapters.git.repository import printable
from tailwatch.core.errors import TailwatchError
from tailwatch.core.formats import TOTAL, Imported, Result
from tailwatch.core.formats.common import limits
from tailwatch.core.formats.common.model import LATENCY_ORDER, has_only_errors
from tailwatch.core.metrics.definitions import METRICS
from tailwatch.core.metrics.names import as_subject, is_metric, own_metric, split_name
from tailwatch.core.units import Unit

MAX_UPLOAD_BYTES = limits.MAX_LOG_BYTES
MAX_SERIES = 20_000
MAX_VALUES = 500_000
MAX_SCENARIO_CHARS = 100
MAX_TOOL_CHARS = 32

# Other tools report a p95, which Tailwatch does not measure itself.
_WATCHED = {"p95", *(key for key, metric in METRICS.items() if metric.watched_in_imports)}
_USUAL = {*METRICS, "min", "duration", "request_rate"}


class ImportedValue(BaseModel):
    value: float
    unit: str
    metric: str
    """The name of its series."""
    watched: bool


class ImportedResult(BaseModel):
    name: str
    metrics: dict[str, ImportedValue]
    latency: str | None = None
    """An encoded histogram."""
    samples: list[float] = []
    origin: str = ""
    """The program that ran it, which tells apart benchmarks that share a name."""

    def renamed(self, name: str) -> Self:
        metrics = {
            label: each.model_copy(update={"metric": f"{name}.{split_name(each.metric)[1]}"})
            for label, each in self.metrics.items()
        }
        return self.model_copy(update={"name": name, "metrics": metrics})


class Batch(BaseModel):
    """What one tool measured of one commit."""

    version: Literal[1] = 1
    scenario: str
    tool: str
    results: list[ImportedResult]

    def values(self) -> Iterator[ImportedValue]:
        return (value for result in self.results for value in result.metrics.values())

    def origins(self) -> dict[str, str]:
        return {result.name: result.origin for result in self.results}

    def renamed(self, names: Mapping[str, str]) -> Self:
        results = [r.renamed(names[r.name]) if r.name in names else r for r in self.results]
        return self.model_copy(update={"results": results})


class Content(BaseModel):
    version: Literal[1] = 1
    batches: dict[str, list[Batch]]
    """By the commit's hash, which is empty unless the file is a history."""

    @property
    def is_history(self) -> bool:
        return "" not in self.batches


def require_size(size: int) -> None:
    if size > MAX_UPLOAD_BYTES:
        raise TailwatchError(f"The file has {size:,} bytes, and the limit is {MAX_UPLOAD_BYTES:,}.")


def content_of(imported: Imported, scenario: str = "", commit: str = "") -> Content:
    """If a history has a commit twice, the later entry wins."""
    recorded = [result.commit for result in imported.results if result.commit]
    if recorded and commit:
        raise TailwatchError("The file is a history, which names its own commits. Give no commit.")
    if scenario and len(suites := {each.suite for each in recorded}) > 1:
        raise TailwatchError(
            f"The file has {len(suites)} suites, each a scenario of its own. Give no scenario."
        )
    places: dict[tuple[str, str, str], dict[str, ImportedResult]] = {}
    for result in imported.results:
        sha, suite, tool = "", "", ""
        if result.commit:
            sha, suite, tool = _hash(result.commit.sha), result.commit.suite, result.commit.tool
        name = printable(scenario or suite).strip()[:MAX_SCENARIO_CHARS] or imported.format
        place = (sha, name, printable(tool or imported.format)[:MAX_TOOL_CHARS])
        origin = imported.origins.get(result.name, "")
        places.setdefault(place, {})[result.name] = _kept(result, origin)
    content = Content(batches={})
    for (sha, name, tool), results in places.items():
        batch = Batch(scenario=name, tool=tool, results=list(results.values()))
        content.batches.setdefault(sha, []).append(batch)
    _require_bounded(content)
    return content


def _hash(sha: str) -> str:
    if not re.fullmatch(r"[0-9a-fA-F]{7,64}", sha):
        raise TailwatchError(f"The history names {sha[:80]!r}, which is not a commit's hash.")
    return sha.lower()


def _kept(result: Result, origin: str) -> ImportedResult:
    subject = "" if result.name == TOTAL else f"{as_subject(result.name)}."
    metrics = {}
    for name, quantity in result.metrics.items():
        # Errors are quick, so their latencies would pass for a speed-up, or for a finding's fix.
        if name in LATENCY_ORDER and has_only_errors(result.metrics):
            continue
        plain, higher, known = name, quantity.higher_is_better, METRICS.get(name)
        fits = known and known.unit == quantity.unit and higher in (None, known.higher_is_better)
        if not (fits and is_metric(subject + name)):
            # The unit is in the name, so that a change of unit starts another series.
            label = name if quantity.unit in (name, "", Unit.COUNT) else f"{name} ({quantity.unit})"
            is_rate = quantity.unit.endswith(("/s", "/sec"))
            plain = own_metric(label, higher_is_better=is_rate if higher is None else higher)
        metrics[printable(name)] = ImportedValue(
            value=quantity.value,
            unit=printable(quantity.unit),
            metric=subject + plain,
            watched=_is_watched(result, name),
        )
    return ImportedResult(
        name=as_subject(result.name),
        metrics=metrics,
        latency=result.latency,
        samples=result.samples,
        origin=origin,
    )


def _is_watched(result: Result, name: str) -> bool:
    if name in _WATCHED:
        return not (name == "mean" and "time" in result.metrics)
    is_chosen = name not in _USUAL or result.commit is not None
    return is_chosen and result.metrics[name].higher_is_better is not None


def _require_bounded(content: Content) -> None:
    keys = [
        (batch.scenario, batch.tool, value.metric)
        for batches in content.batches.values()
        for batch in batches
        for value in batch.values()
    ]
    if not keys:
        raise TailwatchError("The file holds no values.")
    for count, most, what in (
        (len(keys), MAX_VALUES, "values"),
        (len(set(keys)), MAX_SERIES, "series"),
    ):
        if count > most:
            raise TailwatchError(f"The file has {count:,} {what}, and the limit is {most:,}.")
