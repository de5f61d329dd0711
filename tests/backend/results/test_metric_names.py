import pytest
from hypothesis import given
from hypothesis import strategies as st

from tailwatch.core.metrics.names import (
    MAX_NAME,
    as_subject,
    in_order,
    is_metric,
    metric_named,
    own_metric,
    split_name,
)


def test_a_benchmarks_name_may_hold_dots_and_slashes() -> None:
    name = "BM_copy/8/min_time:0.100.time"
    assert split_name(name) == ("BM_copy/8/min_time:0.100", "time")
    assert metric_named(name).label == "time of BM_copy/8/min_time:0.100"


@pytest.mark.parametrize("name", [".time", "a\nb.time", "a.rss", "a.frames", "x" * 201 + ".time"])
def test_what_is_no_metric(name: str) -> None:
    assert not is_metric(name)


@given(st.text(max_size=400), st.text(max_size=400), st.booleans())
def test_any_counter_of_any_benchmark_has_a_name(subject: str, label: str, higher: bool) -> None:
    name = f"{as_subject(subject)}.{own_metric(label, higher_is_better=higher)}"
    assert len(name) <= MAX_NAME
    assert metric_named(name).higher_is_better is higher


def test_an_own_metric_may_state_its_unit() -> None:
    metric = metric_named(own_metric("p95 (ns)"))
    assert (metric.label, metric.unit) == ("p95", "ns")


def test_long_names_that_differ_at_the_end_stay_apart() -> None:
    assert as_subject("x" * 300 + "1") != as_subject("x" * 300 + "2")


def test_own_counters_come_after_the_known_metrics() -> None:
    names = ["a.time", "a.allocated", "a.higher:frames", "b.time"]
    assert in_order(reversed(names)) == names
