"""The metrics that come from the generators alone: of a scenario, and of each name in it."""

from collections.abc import Sequence
from statistics import fmean

from tailwatch.drivers.model import LATENCIES
from tailwatch.results.histogram import Histogram
from tailwatch.results.metrics import METRICS, LoadKind, split_name
from tailwatch.results.tally import CHECK_FAILED, Stored, Tally
from tailwatch.spec.quantities import SECOND
from tailwatch.spec.scenario import Scenario


def load_metrics(
    scenario: Scenario, loads: Sequence[Stored], duration_ns: int, share_of_trial: float = 1
) -> dict[str, float]:
    """A recording may hold any number of names, so only those that are watched become metrics."""
    metrics: dict[str, float] = {}

    def add(subject: str, kind: LoadKind, tally: Tally) -> None:
        own = own_metrics(kind, tally, duration_ns, share_of_trial)
        if kind == "requests" and any(load.has_checks for load, _ in scenario.senders_of(subject)):
            own["failed_checks"] = tally.counter(CHECK_FAILED)
        metrics.update({f"{subject}.{name}" if subject else name: own[name] for name in own})

    for kind in dict.fromkeys(load.kind for load in scenario.load):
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


def own_metrics(
    kind: LoadKind, tally: Tally, duration_ns: int, share_of_trial: float = 1
) -> dict[str, float]:
    """A shortened window gives each percentile that a whole trial would have given."""
    if kind == "idle":
        counts = ("held", "reopened", "timed_out", "failed")
        connect = _percentiles(tally.idle_connect, "idle_connect_p50", "idle_connect_p99")
        return connect | {f"idle_{name}": tally.idle(name) for name in counts}
    succeeded, latency = tally.count("succeeded"), tally.latency
    seconds, error_rate = duration_ns / SECOND, 1 - succeeded / max(1, tally.tried)
    if kind == "handshakes":
        rate = tally.success_rate(seconds, "handshakes")
        metrics = _percentiles(latency, "handshake_p50", "handshake_p99") | {"handshakes": rate}
        return metrics | ({"handshake_error_rate": error_rate} if tally.tried else {})
    metrics = {
        **_percentiles(latency, "p50", "p90", "p99", "p999", share=share_of_trial),
        **_percentiles(tally.histogram("first_byte"), "ttfb", "ttfb_p99", share=share_of_trial),
        "throughput": tally.success_rate(seconds),
        "requests": tally.count("sent"),
        "errors": tally.tried - succeeded,
        "bandwidth": tally.bandwidth(seconds),
    }
    if latency.count:
        metrics |= {"mean": latency.mean, "max": latency.value_at(1)}
    elif tally.has_other_tools and tally.is_of_one_tool:
        metrics |= _as_reported(tally)
    return metrics | ({"error_rate": error_rate} if tally.count("sent") else {})


def _as_reported(tally: Tally) -> dict[str, float]:
    """The latencies of a tool that gave no samples."""
    counts = [part["counts"]["sent"] for part in tally.parts]
    # A tool may give a name's latencies with no count, and then cannot be held to one.
    metrics = {
        name: value
        for name in LATENCIES
        if (value := tally.lone_figure(name)) is not None
        and not 0 < sum(counts) < METRICS[name].min_samples
    }
    if len(counts) > 1 and all(counts) and (means := tally.reported("mean")):
        metrics["mean"] = fmean(means, counts)
    return metrics | ({"max": max(tally.reported("max"))} if tally.reported("max") else {})


def _percentiles(histogram: Histogram, *names: str, share: float = 1) -> dict[str, float]:
    """Those that it has enough samples for."""
    return {
        name: histogram.value_at(quantile)
        for name in names
        if (quantile := METRICS[name].quantile)
        and histogram.count >= max(1, round(share * METRICS[name].min_samples))
    }
