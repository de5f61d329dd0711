"""Every metric that a trial yields."""

from dataclasses import dataclass

from tailwatch.results.units import Unit
from tailwatch.stats.verdict import Rule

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
        return Rule(threshold, self.higher_is_better, self.unit is Unit.FRACTION, maximum, minimum)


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
    "rss": Metric("resident memory", Unit.BYTES),
    "vsz": Metric("virtual size", Unit.BYTES),
    "startup": Metric("start-up time", Unit.NANOSECONDS),
}
PROCESS_METRICS = {"cpu_per_request", "rss", "vsz", "startup"}
"""Those that are read from the target's own processes."""
