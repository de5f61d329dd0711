import pytest

from tailwatch.core.metrics.definitions import METRICS, TARGET_METRICS, percentiles
from tailwatch.core.metrics.names import metric_named


@pytest.mark.parametrize(
    "metric", [*METRICS.values(), *TARGET_METRICS.values()], ids=[*METRICS, *TARGET_METRICS]
)
def test_a_declaration_is_complete(metric):
    assert metric.description.endswith(".")
    assert ". " not in metric.description
    assert metric.quantile is None or metric.timing
    assert bool(metric.target_keys) == (metric.source == "target")


def test_percentiles_are_found_by_what_they_time():
    assert percentiles("requests", "first_byte") == {"ttfb": 0.5, "ttfb_p99": 0.99}
    assert percentiles("handshakes", "latency") == {"handshake_p50": 0.5, "handshake_p99": 0.99}


def test_a_subject_changes_only_the_label():
    metric = metric_named("idle_cpu_handshake.p99")

    assert metric.label == "p99 latency of idle_cpu_handshake"
    assert (metric.load, metric.is_cpu, metric.is_tail) == ("requests", False, True)


def test_only_the_targets_plain_numbers_can_be_better_when_higher():
    assert metric_named("hits.higher:per_request").source == "target"
    assert metric_named("hits.higher:average_speed").source == "benchmark"
