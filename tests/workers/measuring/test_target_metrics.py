"""What is made of two scrapes, and which specs may ask for it."""

import pytest

from support.benches import spec_with
from tailwatch.core.errors import TailwatchError
from tailwatch.core.formats import FormatError
from tailwatch.core.formats.prometheus import MAX_LINES, families_in
from tailwatch.core.metrics.names import is_metric
from tailwatch_workers.measuring.targets.metrics import TargetMetrics


def scraped(before, after, keep=("*",), watched=(), requests=10):
    found = TargetMetrics(watched, requests)
    found.add_scrapes(families_in(before), [], families_in(after), keep)
    assert all(map(is_metric, found.metrics))
    return found


def test_counters_whose_names_differ_only_by_total_stay_apart():
    page = """
        # TYPE proxy_rq counter
        proxy_rq{code="200",path="/a\\"} 7,"} %d
        proxy_rq{code="503"} %d 1700000000000
        # TYPE proxy_rq_total counter
        proxy_rq_total{} %d
    """
    selectors = ['proxy_rq{code="503"}.per_request', 'proxy_rq{code="404"}.per_request']
    assert scraped(page % (5, 0, 5), page % (20, 5, 45), watched=selectors).metrics == {
        "proxy_rq.per_request": 2,
        "proxy_rq_total.per_request": 4,
        selectors[0]: 0.5,
        selectors[1]: 0,
    }


def test_units_come_from_names_and_kinds_from_types():
    page = """
        # TYPE pause_seconds summary
        pause_seconds{quantile="0.5"} NaN
        pause_seconds_sum 3e-3
        pause_seconds_count 2
        # TYPE batch histogram
        batch_bucket{le="+Inf"} 0
        batch_sum 0
        batch_count 0
        cpu_seconds_total 0.5
        sent_bytes_total 100
        queue_count 4
        broken +Inf
    """
    assert scraped("", page).metrics == pytest.approx(
        {
            "pause_seconds.average_time": 1.5e6,
            "pause_seconds.per_request": 0.2,
            "batch.per_request": 0,
            "cpu_seconds_total.time_per_request": 50e6,
            "sent_bytes_total.bytes_per_request": 10,
            "queue_count.gauge": 4,
        }
    )


def test_a_counter_that_falls_is_left_out():
    found = scraped("hits_total 9", "hits_total 2")
    assert not found.metrics and "hits_total fell" in found.problems[0].message


def test_nothing_is_per_request_where_the_requests_are_unknown():
    assert scraped("", "hits_total 2\nopen 1", requests=None).metrics == {"open.gauge": 1}


def test_names_are_capped_but_a_watched_one_is_always_kept():
    page = "".join(f"n{number:03}_total 10\n" for number in range(300))
    found = scraped("", page, watched=["n299_total.higher:per_request"])
    assert len(found.metrics) == 51 and found.metrics["n299_total.higher:per_request"] == 1
    assert "of 300 names, only the first 50" in found.problems[0].message
    chosen = scraped("", page, keep=["n1*9_total"])
    assert (len(chosen.metrics), chosen.problems) == (10, [])


@pytest.mark.parametrize(
    ("page", "cause"),
    [("up 1\nup one", "line 2"), ('up{a="b} 1', "line 1"), ("\n" * (MAX_LINES + 1), "the limit")],
    ids=range(3),
)
def test_a_bad_page_is_refused(page, cause):
    with pytest.raises(FormatError, match=cause):
        families_in(page)


@pytest.mark.parametrize(
    ("target", "scenario", "cause"),
    [
        ({}, {"watch": {"a.per_request": "5%"}}, "needs target.metrics or target.annotations"),
        ({"annotations": True}, {"watch": {"a.gauge": "5%"}}, "needs target.metrics"),
        ({"metrics": True}, {"watch": {"gauge": "5%"}}, "NAME.gauge"),
        ({"metrics": True}, {"watch": {"a.guage": "5%"}}, "did you mean 'a.gauge'"),
        ({"metrics": {"port": "admin"}}, {}, "is not one of the target's ports"),
        ({"ports": "admin", "annotations": {"port": "admin"}}, {}, "needs a path"),
        ({"start": None, "url": "http://127.0.0.1", "metrics": True}, {}, "does not go with url"),
        ({"annotations": True}, {"soak": "1s", "watch": {"a.total_time": "5%"}}, "needs a path"),
        (
            {"metrics": True},
            {"load": {"rps": 9, "capacity": {"p99": "1ms"}}, "watch": {"a.per_request": "5%"}},
            "not a search for capacity",
        ),
    ],
)
def test_a_spec_that_cannot_have_its_figures_says_why(target, scenario, cause):
    with pytest.raises(TailwatchError, match=cause):
        spec_with(scenario, target={"start": "serve"} | target)
