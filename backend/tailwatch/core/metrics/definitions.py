"""Every metric that a trial yields."""

import hashlib
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal

from tailwatch.core.units import Unit
from tailwatch.core.verdict import Rule

# With fewer requests than this beyond it, a percentile is little more than the maximum.
SAMPLES_BEYOND_PERCENTILE = 10


@dataclass(frozen=True)
class Metric:
    label: str
    unit: Unit
    higher_is_better: bool = False
    quantile: float | None = None

    @property
    def min_samples(self) -> int:
        return round(SAMPLES_BEYOND_PERCENTILE / (1 - self.quantile)) if self.quantile else 1

    def rule(
        self,
        threshold: float | None = None,
        maximum: float | None = None,
        minimum: float | None = None,
    ) -> Rule:
        in_points = self.unit.changes_by_difference
        return Rule(threshold, self.higher_is_better, in_points, maximum, minimum)


METRICS = {
    "p50": Metric("p50 latency", Unit.NANOSECONDS, quantile=0.5),
    "p90": Metric("p90 latency", Unit.NANOSECONDS, quantile=0.9),
    "p99": Metric("p99 latency", Unit.NANOSECONDS, quantile=0.99),
    "p999": Metric("p99.9 latency", Unit.NANOSECONDS, quantile=0.999),
    "mean": Metric("mean latency", Unit.NANOSECONDS),
    "max": Metric("maximum latency", Unit.NANOSECONDS),
    "throughput": Metric("throughput", Unit.PER_SECOND, higher_is_better=True),
    "requests": Metric("requests", Unit.COUNT, higher_is_better=True),
    "errors": Metric("errors", Unit.COUNT),
    "error_rate": Metric("error rate", Unit.FRACTION),
    "cpu_per_request": Metric("CPU per request", Unit.NANOSECONDS),
    "requests_per_cpu": Metric("requests per CPU", Unit.PER_SECOND, higher_is_better=True),
    "rss": Metric("resident memory", Unit.BYTES),
    "vsz": Metric("virtual size", Unit.BYTES),
    "memory_growth": Metric("memory kept per request", Unit.BYTES),
    "startup": Metric("start-up time", Unit.NANOSECONDS),
    "ttfb": Metric("median time to first byte", Unit.NANOSECONDS, quantile=0.5),
    "ttfb_p99": Metric("p99 time to first byte", Unit.NANOSECONDS, quantile=0.99),
    "bandwidth": Metric("bandwidth", Unit.BYTES_PER_SECOND, higher_is_better=True),
    "failed_checks": Metric("failed checks", Unit.COUNT),
    "handshakes": Metric("handshake rate", Unit.HANDSHAKES_PER_SECOND, higher_is_better=True),
    "handshake_p50": Metric("p50 handshake latency", Unit.NANOSECONDS, quantile=0.5),
    "handshake_p99": Metric("p99 handshake latency", Unit.NANOSECONDS, quantile=0.99),
    "handshake_error_rate": Metric("handshake error rate", Unit.FRACTION),
    "cpu_per_handshake": Metric("CPU per handshake", Unit.NANOSECONDS),
    "idle_held": Metric("idle connections held", Unit.COUNT, higher_is_better=True),
    "idle_reopened": Metric("idle connections reopened", Unit.COUNT),
    "idle_timed_out": Metric("idle connections timed out", Unit.COUNT),
    "idle_failed": Metric("idle connections failed", Unit.COUNT),
    "idle_connect_p50": Metric("p50 connect time", Unit.NANOSECONDS, quantile=0.5),
    "idle_connect_p99": Metric("p99 connect time", Unit.NANOSECONDS, quantile=0.99),
    "rss_per_connection": Metric("resident memory per connection", Unit.BYTES),
    "vsz_per_connection": Metric("virtual size per connection", Unit.BYTES),
    "capacity": Metric("capacity", Unit.PER_SECOND, higher_is_better=True),
    "time": Metric("time", Unit.NANOSECONDS),
    "cpu_time": Metric("CPU time", Unit.NANOSECONDS),
    "allocations": Metric("allocations", Unit.COUNT),
    "allocated": Metric("allocated memory", Unit.BYTES),
    "time_ratio": Metric("ratio of the variants' times", Unit.COUNT),
}
BENCHMARK_METRICS = {"time", "cpu_time", "allocations", "allocated", "time_ratio"}
"""Those that a microbenchmark gives, and no load."""
PROCESS_METRICS = {
    *("cpu_per_request", "requests_per_cpu", "cpu_per_handshake", "startup"),
    *("rss", "vsz", "rss_per_connection", "vsz_per_connection", "memory_growth"),
}
"""Those that are read from the target's own processes, and so belong to no one load."""
TARGET_METRICS = {
    "per_request": Metric("count per request", Unit.COUNT),
    "time_per_request": Metric("time per request", Unit.NANOSECONDS),
    "bytes_per_request": Metric("bytes per request", Unit.BYTES),
    "average": Metric("average", Unit.COUNT),
    "average_time": Metric("average time", Unit.NANOSECONDS),
    "average_bytes": Metric("average size", Unit.BYTES),
    "gauge": Metric("value", Unit.COUNT),
    "gauge_time": Metric("value", Unit.NANOSECONDS),
    "gauge_bytes": Metric("value", Unit.BYTES),
    "total_time": Metric("total time", Unit.NANOSECONDS),
}
"""Those of a figure that the target itself tells, whose name is the subject."""

MEMORY_GROWTH = "memory_growth"

GROWTH = "growth"
"""`startup.growth` is the exponent with which `startup` grows along a sweep."""

LoadKind = Literal["requests", "handshakes", "idle"]

SUBJECT = r"[A-Za-z0-9_][A-Za-z0-9_-]{0,49}"
"""The name of a load or a request. A benchmark's may be any printable text."""
MAX_SUBJECT = 200
MAX_OWN_LABEL = 80
MAX_NAME = 300

_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")
_OWN = re.compile(rf"(lower|higher):(.{{1,{MAX_OWN_LABEL}}})")
_STATED_UNIT = re.compile(r"(.+) \((ns|bytes)\)")


def own_metric(label: str, *, higher_is_better: bool = False) -> str:
    """The plain name of a number that only its tool understands, such as `higher:ops/sec`.

    A label that ends in ` (ns)` or ` (bytes)` has that unit.
    """
    text = _UNPRINTABLE.sub("_", label).replace(".", "_")[:MAX_OWN_LABEL] or "value"
    return f"{'higher' if higher_is_better else 'lower'}:{text}"


def as_subject(name: str) -> str:
    """Any name, made fit to be a subject. Long ones that differ still differ."""
    text = _UNPRINTABLE.sub("_", name) or "unnamed"
    if len(text) <= MAX_SUBJECT:
        return text
    digest = hashlib.sha256(text.encode()).hexdigest()[:8]
    return f"{text[: MAX_SUBJECT - len(digest) - 1]}…{digest}"


def plain_metric(plain: str) -> Metric | None:
    if own := _OWN.fullmatch(plain):
        label, unit = own[2], Unit.COUNT
        if stated := _STATED_UNIT.fullmatch(label):
            label, unit = stated[1], Unit(stated[2])
        return Metric(label, unit, higher_is_better=own[1] == "higher")
    if plain == GROWTH:
        return Metric(GROWTH, Unit.EXPONENT)
    return METRICS.get(plain) or TARGET_METRICS.get(plain)


def is_target_metric(plain: str) -> bool:
    """Lower is better, but a plain number may be watched as, say, `higher:per_request`."""
    metric = TARGET_METRICS.get(plain.removeprefix("higher:"))
    return metric is not None and (plain in TARGET_METRICS or metric.unit is Unit.COUNT)


def split_name(name: str) -> tuple[str, str]:
    """`checkout.p99` is the p99 of the subject `checkout`. A whole scenario's subject is empty."""
    subject, _, plain = name.rpartition(".")
    return subject, plain


def grown_metric(name: str) -> str | None:
    """The metric whose growth this is, if it is one's."""
    subject, plain = split_name(name)
    return subject if plain == GROWTH else None


def is_metric(name: str) -> bool:
    subject, plain = split_name(name)
    if _UNPRINTABLE.search(name) or plain_metric(plain) is None:
        return False
    return name == plain or (0 < len(subject) <= MAX_SUBJECT and plain not in PROCESS_METRICS)


def metric_named(name: str) -> Metric:
    """Raises KeyError unless `is_metric(name)`."""
    subject, plain = split_name(name)
    metric = plain_metric(plain)
    if metric is None or not is_metric(name):
        raise KeyError(name)
    if plain == GROWTH and is_metric(subject):
        grown = metric_named(subject)
        return Metric(f"growth of {grown.label}", Unit.EXPONENT, grown.higher_is_better)
    return replace(metric, label=f"{metric.label} of {subject}") if subject else metric


def is_tail(name: str) -> bool:
    """Whether it describes the slowest requests."""
    _, plain = split_name(name)
    return plain == "max" or (plain in METRICS and (METRICS[plain].quantile or 0) > 0.5)


def kind_measured(plain: str) -> LoadKind | None:
    """The kind of load that gives this metric. None if any does."""
    if plain in ("rss", "vsz", "startup"):
        return None
    if plain.startswith("idle_") or plain.endswith("_per_connection"):
        return "idle"
    return "handshakes" if "handshake" in plain else "requests"


def in_order(names: Iterable[str]) -> list[str]:
    """Each once: the whole scenario's first, and then each subject's."""
    return sorted(set(names), key=metric_order)


def metric_order(name: str) -> tuple[str, int, str]:
    subject, plain = split_name(name)
    return subject, list(METRICS).index(plain) if plain in METRICS else len(METRICS), plain
