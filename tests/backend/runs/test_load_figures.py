"""What a comparison's details say of names, idle connections, searches and traces."""

import csv

import pytest

from support.rows import make_finding, make_project
from support.trials import encoded, load_of, round_of, trial_of

pytestmark = pytest.mark.django_db

FAST, SLOW = [100e3] * 300, [900e3] * 100


@pytest.fixture
def comparison():
    return make_finding(make_project(public=True)).comparison


@pytest.fixture
def shown(client, comparison):
    def shown(*trials, path="details"):
        for number, trial in enumerate(trials):
            comparison.add_round(number, round_of(base=trial, head=trial))
        return client.get(f"/api/v1/comparisons/{comparison.id}/{path}")

    return shown


def test_each_load_and_request_has_its_own_figures(shown):
    requests = {"browse": load_of(FAST), "buy": load_of(SLOW, body_bytes=5000)}
    api = load_of(FAST + SLOW, name="api", requests=requests)
    trial = trial_of(api, load_of(SLOW, load=1, kind="handshakes"))
    head = shown(trial, trial).json()[0]["sides"]["head"]
    assert [(x["name"], x["of"], x["kind"], x["per_second"]) for x in head["subjects"]] == [
        ("api", "load", "requests", 400),
        ("load 2", "load", "handshakes", 100),
        ("browse", "request", "requests", 300),
        ("buy", "request", "requests", 100),
    ]
    buy = head["subjects"][-1]
    assert (buy["p50_ns"], buy["bytes_per_second"]) == (pytest.approx(900e3, rel=1e-3), 5000)
    assert head["counts"]["sent"] == 800
    assert head["timeline"]["replies"]["values"] == [400, 400]


def test_idle_connections_add_up_over_hosts(shown):
    idle = {"wanted": 50, "opened": 52, "held": 49, "reopened": 2, "timed_out": 1, "failed": 0}
    idle["connect"] = encoded(FAST)
    loads = [load_of(FAST, host=host, kind="idle", idle=idle) for host in "ab"]
    head = shown(trial_of(*loads, rss_per_connection=700)).json()[0]["sides"]["head"]
    assert {"held": 98, "timed_out": 2, "rss_per_connection": 700}.items() <= head["idle"].items()
    assert head["idle"]["connect_p50_ns"] == pytest.approx(100e3, rel=1e-3)
    assert head["counts"] == {}


def test_a_search_comes_with_its_curve_and_its_limits(shown, comparison):
    load = {"rps": 100, "capacity": {"p99": 2_000_000}}
    comparison.plan = {"scenarios": {"steady": {"load": load}}}
    comparison.save()
    steps = [
        {"rps": rps, "achieved": rps, "p50_ns": 1, "p99_ns": 2, "error_rate": 0, "met": rps < 200}
        for rps in (100, 200, 150)
    ]
    search = {"rps": 150, "limited_by": "target", "steps": steps}
    (details,) = shown(trial_of(load_of(FAST, capacity=search))).json()
    assert details["capacity_limits"] == {"p99": 2e6, "error_rate": 0.01}
    assert [x["rps"] for x in details["sides"]["base"]["capacity"][0]["steps"]] == [100, 150, 200]


def test_the_slowest_traces_of_all_rounds_come_first(shown):
    def traced(latency):
        slowest = [{"trace_id": f"{latency:032x}", "latency_ns": latency}]
        traces = {"sampled": 3, "exported": 2, "dropped": 1, "slowest": slowest}
        return trial_of(load_of(FAST, traces=traces))

    traces = shown(traced(5), traced(9)).json()[0]["sides"]["head"]["traces"]
    assert traces["sampled"] == 6
    assert [(each["latency_ns"], each["round"]) for each in traces["slowest"]] == [(9, 2), (5, 1)]


def test_the_spreadsheet_has_a_column_for_a_requests_metric(shown):
    reply = shown(trial_of(load_of(FAST), **{"buy.p99": 7}), path="export?format=csv")
    rows = csv.DictReader(reply.content.decode().splitlines())
    assert [float(row["buy.p99 (ns)"]) for row in rows] == [7, 7]
