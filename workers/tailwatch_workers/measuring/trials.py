"""From the generators' and the host's raw figures to one number per metric."""

from collections.abc import Sequence
from dataclasses import dataclass

from tailwatch.results.histogram import Histogram
from tailwatch.results.metrics import METRICS
from tailwatch.results.rounds import Trial
from tailwatch.spec.quantities import SECOND
from tailwatch.spec.scenario import Load
from tailwatch_workers.hosts.host import Usage
from tailwatch_workers.measuring.generator import Figures, Generator

_CONNECTION_FAILURES = "benchmark.pool_connection_failure"


@dataclass(frozen=True)
class Observed:
    """What the host saw of one side."""

    at_start: Usage
    at_end: Usage
    resting_cpu: float | None
    startup_ns: int
    cpus: float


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
    )


def _latency(load: Load, figures: Figures) -> str | None:
    # A paced request is late from when it was due. A flat-out one is never due.
    return figures.histograms.get("scheduled_to_response" if load.rps else "request_to_response")


def _latency_metrics(histogram: Histogram) -> dict[str, float]:
    if not histogram.count:
        return {}
    return {"mean": histogram.mean, "max": histogram.value_at(1)} | {
        name: histogram.value_at(metric.quantile)
        for name, metric in METRICS.items()
        if metric.quantile and histogram.count >= metric.min_samples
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
    return stored
