"""Computes latencies from only the requests that no other program disturbed.

Beside a busy process, the slowest requests are those that waited for it, so the tail would describe
that neighbour. A request is left out if it was due while a neighbour had the target's CPU, or while
the generator was delayed. That never depends on the response, so a stall that the target causes
stays in.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from tailwatch.core.metrics.definitions import percentiles
from tailwatch.core.metrics.metric import Timing
from tailwatch.core.metrics.names import split_name
from tailwatch.core.quantities import MICROSECOND, MILLISECOND
from tailwatch.core.results.rounds import Round
from tailwatch_workers.hosts.host import Host
from tailwatch_workers.measuring.load.generator import Generator
from tailwatch_workers.measuring.load.reports import SideReport, WorkerSamples

# A neighbour leaves cold caches and a queue behind, and often comes straight back. So each
# disturbance is extended by its own length, within these bounds.
RECOVERY_NS = (MILLISECOND, 10 * MILLISECOND)
# A generator that shares its core sleeps between requests, and waking makes every one late.
LATENESS_WHEN_SLEEPING_NS = 500 * MICROSECOND
LEAST_UNDISTURBED_SHARE = 0.25
"""If fewer requests are undisturbed, they give no reliable percentile, so all requests count."""
# The scheduler lets each task run for a turn of a few milliseconds.
WAIT_FOR_A_NEIGHBOUR_NS = (MILLISECOND, 20 * MILLISECOND)
FEWEST_FOR_A_DRIFT = 60


Span = tuple[int, int]
"""A start and an end, in Unix nanoseconds on our own clock."""


@dataclass(frozen=True)
class Samples:
    """One side's requests in one window, from all its generators."""

    due: NDArray[np.int64]
    latency: NDArray[np.float64]
    first_byte: NDArray[np.float64]
    """NaN where there was no reply."""
    request_names: NDArray[np.str_]
    load_names: NDArray[np.str_]
    is_undisturbed: NDArray[np.bool_]

    @classmethod
    def of(
        cls,
        loads: Sequence[tuple[Generator, SideReport]],
        clock_offsets: Mapping[Host, int],
        disturbances: Sequence[Span],
    ) -> Self | None:
        """None unless every load of requests has samples."""
        loads = [each for each in loads if each[0].load.kind == "requests"]
        if not loads or not all(figures.samples for _, figures in loads):
            return None
        workers = [(g, own, clock_offsets[g.host]) for g, each in loads for own in each.samples]
        due = np.hstack([np.array(w.due_unix_ns, np.int64) - offset for _, w, offset in workers])
        stalls = [span for worker in workers for span in _stalls(*worker)]
        # A flat-out request is sent when a response comes, so filtering would bias the result.
        can_filter = all(g.load.is_paced and w.stride == 1 for g, w, _ in workers)
        load_names = [np.full(len(w.latency_ns), g.load.name or "") for g, w, _ in workers]
        return cls(
            due=due,
            latency=np.hstack([np.array(w.latency_ns, np.float64) for _, w, _ in workers]),
            first_byte=np.hstack([np.array(w.first_byte_ns, np.float64) for _, w, _ in workers]),
            request_names=np.hstack([_request_names(w) for _, w, _ in workers]),
            load_names=np.hstack(load_names),
            is_undisturbed=outside(due, [*disturbances, *stalls] if can_filter else []),
        )

    @property
    def disturbed_share(self) -> float:
        return 1 - float(self.is_undisturbed.mean()) if len(self.due) else 0

    def undisturbed_metrics(self, names: Iterable[str]) -> dict[str, float]:
        """Those metrics in `names` that can leave out disturbed requests. `max` never does."""
        if not self.disturbed_share:
            return {}
        parts = {name: split_name(name) for name in names}
        found = {subject: self._latencies(subject) for subject in {s for s, _ in parts.values()}}
        return {name: found[s][plain] for name, (s, plain) in parts.items() if plain in found[s]}

    def _latencies(self, subject: str) -> dict[str, float]:
        """The latency metrics of one named load or request, or of all if `subject` is empty."""
        own = (self.request_names == subject) | (self.load_names == subject) | (not subject)
        chosen = own & self.is_undisturbed
        if chosen.sum() < max(1, LEAST_UNDISTURBED_SHARE * own.sum()):
            return {}
        latency, first_byte = self.latency[chosen], self.first_byte[chosen]
        return (
            {"mean": float(latency.mean())}
            | _percentiles(latency, "latency")
            | _percentiles(first_byte[~np.isnan(first_byte)], "first_byte")
        )

    def drift(self) -> float | None:
        """The median latency of the window's last third, divided by that of its first third."""
        is_enough = self.is_undisturbed.sum() >= FEWEST_FOR_A_DRIFT
        kept = self.is_undisturbed | (not is_enough)
        latency = self.latency[kept][np.argsort(self.due[kept])]
        if len(latency) < FEWEST_FOR_A_DRIFT:
            return None
        first, _, last = (float(np.median(part)) for part in np.array_split(latency, 3))
        return last / first if first else None


def outside(instants: NDArray[np.int64], spans: Sequence[Span]) -> NDArray[np.bool_]:
    """Which instants are in none of the spans, nor just after one. Spans may overlap."""
    starts, ends = np.array(spans, np.int64).reshape(-1, 2).T
    recoveries = ends + np.clip(ends - starts, *RECOVERY_NS)
    begun = np.searchsorted(np.sort(starts), instants, side="right")
    ended = np.searchsorted(np.sort(recoveries), instants, side="left")
    return np.equal(begun, ended)


def is_crowded(measured: Round, metric: str) -> bool:
    """Whether the metric may only measure waits for a neighbour that could not be filtered out."""
    shortest, longest = WAIT_FOR_A_NEIGHBOUR_NS
    return all(
        1 - trial.disturbed < LEAST_UNDISTURBED_SHARE
        and shortest < trial.metrics.get(metric, 0) < longest
        for trial in measured.trials.values()
    )


def _request_names(worker: WorkerSamples) -> NDArray[np.str_]:
    """Each request's name. An index past the end of the names means that it has none."""
    indices = np.minimum(np.array(worker.name_index, np.int64), len(worker.names))
    return np.array([*worker.names, ""])[indices]


def _stalls(generator: Generator, worker: WorkerSamples, offset: int) -> Iterator[Span]:
    for due, lateness in worker.late:
        if generator.may_spin or lateness > LATENESS_WHEN_SLEEPING_NS:
            yield due - offset, due - offset + lateness


def _percentiles(values: NDArray[np.float64], timing: Timing) -> dict[str, float]:
    if not len(values):
        return {}
    quantiles = percentiles("requests", timing)
    found = np.quantile(values, list(quantiles.values()))
    return dict(zip(quantiles, map(float, found), strict=True))
