"""The metrics that come from the generators alone: of a scenario, and of each name in it."""

from collections.abc import Sequence

from tailwatch.results.histogram import Histogram
from tailwatch.results.metrics import METRICS, LoadKind, split_name
from tailwatch.results.tally import CHECK_FAILED, Stored, Tally
from tailwatch.spec.quantities import SECOND
from tailwatch.spec.scenario import Scenario


def load_metrics(scenario: Scenario, loads: Sequence[Stored], duration_ns: int) -> dict[str, float]:
    """A recording may hold any number of names, so only those that are watched become metrics."""
    metrics: dict[str, float] = {}

    def add(subject: str, kind: LoadKind, tally: Tally) -> None:
        own = own_metrics(kind, tally, duration_ns)
        if kind == "requests" and any(load.has_checks for load, _ in scenario.senders_of(subject)):
            own["failed_checks"] = tally.counter(CHECK_FAILED)
        metrics.update({f"{subject}.{name}" if subject else name: own[name] for name in own})

    for kind in {load.kind for load in scenario.load}:
        add("", kind, Tally([each for each in loads if each["kind"] == kind]))
    wanted = {*scenario.subjects, *(split_name(name)[0] for name in scenario.watch.rules())}
    wanted -= {"", *(load.name for load in scenario.load)}
    for name, tally in Tally.by_request(loads).items():
        if name in wanted:
            add(name, "requests", tally)
    for index, load in enumerate(scenario.load):
        if load.name:
            add(load.name, load.kind, Tally([each for each in loads if each["load"] == index]))
    return metrics


def own_metrics(kind: LoadKind, tally: Tally, duration_ns: int) -> dict[str, float]:
    if kind == "idle":
        counts = ("held", "reopened", "timed_out", "failed")
        connect = _percentiles(tally.idle_connect, "idle_connect_p50", "idle_connect_p99")
        return connect | {f"idle_{name}": tally.idle(name) for name in counts}
    succeeded, latency = tally.count("succeeded"), tally.latency
    rate, error_rate = succeeded * SECOND / duration_ns, 1 - succeeded / max(1, tally.tried)
    if kind == "handshakes":
        metrics = _percentiles(latency, "handshake_p50", "handshake_p99") | {"handshakes": rate}
        return metrics | ({"handshake_error_rate": error_rate} if tally.tried else {})
    metrics = {
        **_percentiles(latency, "p50", "p90", "p99", "p999"),
        **_percentiles(tally.histogram("first_byte"), "ttfb", "ttfb_p99"),
        "throughput": rate,
        "requests": tally.count("sent"),
        "errors": tally.tried - succeeded,
        "bandwidth": tally.body_bytes * SECOND / duration_ns,
    }
    if latency.count:
        metrics |= {"mean": latency.mean, "max": latency.value_at(1)}
    return metrics | ({"error_rate": error_rate} if tally.count("sent") else {})


def _percentiles(histogram: Histogram, *names: str) -> dict[str, float]:
    """Those that it has enough samples for."""
    return {
        name: histogram.value_at(quantile)
        for name in names
        if (quantile := METRICS[name].quantile) and histogram.count >= METRICS[name].min_samples
    }
