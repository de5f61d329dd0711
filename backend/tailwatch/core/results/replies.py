"""What a target's responses in a trial contained, as opposed to how fast they came."""

from collections import Counter
from collections.abc import Iterable
from typing import Self

from pydantic import BaseModel

from tailwatch.core.results.tally import StoredLoad

STATUS_CLASSES = ("2xx", "3xx", "4xx", "5xx")
# Errors are usually fast, so if two error rates differ by more, the latencies are not comparable.
MAX_EXTRA_ERRORS = 0.01


class Replies(BaseModel):
    """The responses to a whole scenario, or to one named load or request."""

    sent: int = 0
    failed: int = 0
    statuses: dict[str, int] = {}
    """The number of responses in each status class. Other tools report only `2xx` and `3xx`."""
    bytes: float | None = None
    """The total size of the bodies, or of all that another tool received. None if unknown."""

    @classmethod
    def of(cls, part: StoredLoad) -> Self:
        counts, counters = part["counts"], part.get("counters", {})
        failed = counts["sent"] - counts["succeeded"]
        if part.get("tool"):
            reported = part.get("reported", {})
            redirects = min(round(reported.get("redirects", 0)), counts["succeeded"])
            statuses = {"2xx": counts["succeeded"] - redirects, "3xx": redirects}
            rate, bandwidth = reported.get("throughput"), reported.get("bandwidth")
            size = counts["succeeded"] * bandwidth / rate if rate and bandwidth else None
        else:
            statuses = {each: counters.get(f"benchmark.http_{each}", 0) for each in STATUS_CLASSES}
            size = part.get("body_bytes")
        statuses = {name: count for name, count in statuses.items() if count}
        return cls(sent=counts["sent"], failed=failed, statuses=statuses, bytes=size)

    @classmethod
    def total(cls, parts: Iterable["Replies"]) -> Self:
        parts = [each for each in parts if each.sent]
        sizes = [each.bytes for each in parts if each.bytes is not None]
        return cls(
            sent=sum(each.sent for each in parts),
            failed=sum(each.failed for each in parts),
            statuses=sum((Counter(each.statuses) for each in parts), Counter[str]()),
            bytes=sum(sizes) if len(sizes) == len(parts) else None,
        )

    @property
    def count(self) -> int:
        return sum(self.statuses.values())

    @property
    def mean_size(self) -> float | None:
        return self.bytes / self.count if self.count and self.bytes is not None else None
