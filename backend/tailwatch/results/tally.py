"""The generator's stored figures, added up over hosts, loads or trials."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

from tailwatch.results.histogram import Histogram

Stored = Mapping[str, Any]
"""One host's share of one load, as `Trial.loads` holds it, or one request name of that."""

CHECK_FAILED = "benchmark.check_failed"
_CONNECTION_FAILURES = "benchmark.pool_connection_failure"


@dataclass(frozen=True)
class Tally:
    parts: Sequence[Stored]

    @classmethod
    def by_request(cls, loads: Iterable[Stored]) -> dict[str, Self]:
        found: dict[str, list[Stored]] = {}
        for load in loads:
            for name, figures in load.get("requests", {}).items():
                found.setdefault(name, []).append({**figures, "latency": load["latency"]})
        return {name: cls(found[name]) for name in sorted(found)}

    def count(self, name: str) -> int:
        return sum(part["counts"][name] for part in self.parts)

    def counter(self, name: str) -> int:
        return sum(part.get("counters", {}).get(name, 0) for part in self.parts)

    @property
    def tried(self) -> int:
        """A request that found no connection because connecting failed was tried too."""
        refused = [p for p in self.parts if p.get("counters", {}).get(_CONNECTION_FAILURES)]
        return self.count("sent") + Tally(refused).count("unsent")

    @property
    def body_bytes(self) -> int:
        return sum(part.get("body_bytes", 0) for part in self.parts)

    @property
    def encoded_latency(self) -> list[str]:
        found = (part.get("histograms", {}).get(part["latency"]) for part in self.parts)
        return [each for each in found if each]

    @cached_property
    def latency(self) -> Histogram:
        return Histogram.merge(self.encoded_latency)

    def histogram(self, name: str) -> Histogram:
        found = (part.get("histograms", {}).get(name) for part in self.parts)
        return Histogram.merge(each for each in found if each)

    def idle(self, name: str) -> int:
        return sum(part["idle"][name] for part in self.parts)

    @property
    def idle_connect(self) -> Histogram:
        return Histogram.merge(filter(None, (part["idle"].get("connect") for part in self.parts)))
