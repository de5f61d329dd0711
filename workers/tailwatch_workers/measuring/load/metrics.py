"""The metrics that come from the generators alone: of a scenario, and of each name in it."""

from collections.abc import Collection, Sequence
from statistics import fmean

from tailwatch.core.metrics.definitions import MEMORY_GROWTH, METRICS, percentiles
from tailwatch.core.metrics.metric import LoadKind, Timing
from tailwatch.core.metrics.names import split_name
from tailwatch.core.quantities import SECOND
from tailwatch.core.results.histogram import Histogram
from tailwatch.core.results.replies import Replies
from tailwatch.core.results.tally import CHECK_FAILED, Stored, Tally
from tailwatch.core.spec.scenario import Scenario
from tailwatch.drivers.model import LATENCIES

MAX_REPLY_NAMES = 100


def load_metrics(
    scenario: Scenario, loads: Sequence[Stored], duration_ns: int, share_of_trial: float = 1
) -> dict[str, float]:
    """A recording may hold any number of names, so only those that are watched become metrics."""
    metrics: dict[str, float] = {}

    def add(subject: str, kind: LoadKind, tally: Tally, *, counts_checks: bool = True) -> None:
        own = own_metrics(kind, tally, duration_ns, share_of_trial)
        has_checks = any(load.has_checks for load, _ in scenario.senders_of(subject))
        if kind == "requests" and has_checks and counts_checks:
            own["failed_checks"] = tally.counter(CHECK_FAILED)
        metrics.update({f"{subject}.{name}" if subject else name: own[name] for name in own})

    for kind in dict.fromkeys(load.kind for load in scenario.load):
        add("", kind, Tally([each for each in loads if each["kind"] == kind]))
    wanted = {*scenario.subjects, *(split_name(name)[0] for name in scenario.watch.rules())}
    wanted -= {"", *(load.name for load in scenario.load)}
    for name, tally in Tally.by_request(loads).items():
        if name in wanted:
            # Other tools do not say which request a check belongs to.
            add(name, "requests", tally, counts_checks=not tally.has_other_tools)
    for index, load in enumerate(scenario.load):
        if load.name:
            add(load.name, load.kind, Tally([each for each in loads if each["load"] == index]))
    return metrics


def sparse_metrics(
    scenario: Scenario, loads: Sequence[Stored], duration_ns: int, metrics: Collection[str]
) -> dict[str, float]:
    """The watched percentiles that `metrics` lacks, from however few requests there were."""
    missing = scenario.watch.rules().keys() - metrics - {MEMORY_GROWTH}
    found = load_metrics(scenario, loads, duration_ns, share_of_trial=0) if missing else {}
    return {name: value for name, value in found.items() if name in missing}


def replies_by_subject(scenario: Scenario, loads: Sequence[Stored]) -> dict[str, Replies]:
    requests = [each for each in loads if each["kind"] == "requests"]
    by_name = Tally.by_request(requests)
    commonest = sorted(by_name, key=lambda name: -by_name[name].count("sent"))[:MAX_REPLY_NAMES]
    parts = {"": requests} | {name: list(by_name[name].parts) for name in commonest}
    for index, load in enumerate(scenario.load):
        if load.name:
            parts[load.name] = [each for each in requests if each["load"] == index]
    return {name: Replies.total(map(Replies.of, own)) for name, own in parts.items() if own}


def own_metrics(
    kind: LoadKind, tally: Tally, duration_ns: int, share_of_trial: float = 1
) -> dict[str, float]:
    """A shortened window gives each percentile that a whole trial would have given."""
    if kind == "idle":
        counts = ("held", "reopened", "timed_out", "failed")
        connect = _percentiles(tally.idle_connect, kind, "connect")
        return connect | {f"idle_{name}": tally.idle(name) for name in counts}
    succeeded, latency = tally.count("succeeded"), tally.latency
    seconds, error_rate = duration_ns / SECOND, 1 - succeeded / max(1, tally.tried)
    if kind == "handshakes":
        rate = tally.success_rate(seconds, "handshakes")
        metrics = _percentiles(latency, kind, "latency", share_of_trial)
        metrics["handshakes"] = rate
        return metrics | ({"handshake_error_rate": error_rate} if tally.tried else {})
    metrics = {
        **_percentiles(latency, kind, "latency", share_of_trial),
        **_percentiles(tally.histogram("first_byte"), kind, "first_byte", share_of_trial),
        "throughput": tally.success_rate(seconds),
        "requests": tally.count("sent"),
        "errors": tally.tried - succeeded,
    }
    if all("bandwidth" in part["reported"] for part in tally.parts if part.get("tool")):
        metrics["bandwidth"] = tally.bandwidth(seconds)
    if latency.count:
        metrics |= {"mean": latency.mean, "max": latency.value_at(1)}
    elif tally.has_other_tools and tally.is_of_one_tool:
        metrics |= _as_reported(tally, share_of_trial)
    return metrics | ({"error_rate": error_rate} if tally.count("sent") else {})


def _as_reported(tally: Tally, share: float) -> dict[str, float]:
    """The latencies of a tool that gave no samples."""
    counts = [part["counts"]["sent"] for part in tally.parts]
    # A tool may give a name's latencies with no count, and then cannot be held to one.
    metrics = {
        name: value
        for name in LATENCIES
        if (value := tally.lone_figure(name)) is not None
        and not 0 < sum(counts) < share * METRICS[name].min_samples
    }
    if len(counts) > 1 and all(counts) and (means := tally.reported("mean")):
        metrics["mean"] = fmean(means, counts)
    return metrics | ({"max": max(tally.reported("max"))} if tally.reported("max") else {})


def _percentiles(
    histogram: Histogram, kind: LoadKind, timing: Timing, share: float = 1
) -> dict[str, float]:
    """The declared percentiles for which the histogram has enough samples."""
    return {
        name: histogram.value_at(quantile)
        for name, quantile in percentiles(kind, timing).items()
        if histogram.count >= max(1, round(share * METRICS[name].min_samples))
    }
