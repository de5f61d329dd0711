"""Sampled trace headers, and spans posted to a stand-in for a Zipkin collector."""

import json
import re
import time

import pytest

from support.generator import MS, load_sides, send
from support.scripted import OK, Http1Server, Http2Server, never

ACCEPTED = b"HTTP/1.1 202 Accepted\r\nContent-Length: 0\r\n\r\n"


def trace_flag(collector):
    return f"--trace zipkin://127.0.0.1:{collector.port}/api/v2/spans"


def spans(collector):
    for request in collector.requests:
        head, body = request.split(b"\r\n\r\n", 1)
        assert head.startswith(b"POST /api/v2/spans ")
        assert b"content-type: application/json" in head.lower()
        yield from json.loads(body)


def test_the_collector_gets_a_span_for_each_request_that_carried_its_ids(tmp_path):
    mix = tmp_path / "mix.json"
    mix.write_text('[{"name": "Home", "path": "/home?token=secret"}]')
    began = time.time()
    with Http2Server() as server, Http1Server(ACCEPTED) as collector:
        flags = f"--h2 --mix {mix} {trace_flag(collector)} --trace-sample 25% --seed 1"
        traces = send(400, server.url, flags).figures["traces"]
    traced = [headers for headers, _ in server.requests if "traceparent" in headers]
    ids = {(headers["x-b3-traceid"], headers["x-b3-spanid"]) for headers in traced}
    assert 70 < len(ids) == len(traced) == traces["sampled"] == traces["exported"] < 130
    for headers in traced:
        parts = re.fullmatch("00-([0-9a-f]{32})-([0-9a-f]{16})-01", headers["traceparent"])
        assert parts.groups() == (headers["x-b3-traceid"], headers["x-b3-spanid"])
        assert headers["x-b3-sampled"] == "1"
    assert {(span["traceId"], span["id"]) for span in spans(collector)} == ids
    for span in spans(collector):
        assert (span["kind"], span["name"]) == ("CLIENT", "home")
        assert (span["tags"]["http.path"], span["tags"]["http.status_code"]) == ("/home", "200")
        assert began < span["timestamp"] / 1e6 < time.time() - span["duration"] / 1e6
    assert traces["dropped"] == 0 and len(collector.requests) < len(ids) / 2


def test_the_slowest_requests_are_listed_without_a_collector():
    def answer(connection, number):
        time.sleep(0.7 * (number == 7))
        connection.sendall(OK)

    with Http1Server(answer) as server:
        traces = send(20, server.url, "--trace-sample 100%").figures["traces"]
    assert (traces["sampled"], traces["exported"], traces["dropped"]) == (20, 0, 0)
    latencies = [each["latency_ns"] for each in traces["slowest"]]
    assert len(latencies) == 10 and latencies == sorted(latencies, reverse=True)
    [planted] = [
        each for each in traces["slowest"] if each["trace_id"].encode() in server.requests[7]
    ]
    assert planted["latency_ns"] > 700 * MS and (planted["name"], planted["status"]) == (None, 200)


def test_each_side_has_its_own_spans_and_the_warm_up_has_none():
    with Http1Server() as one, Http1Server(never) as other, Http1Server(ACCEPTED) as collector:
        flags = "--rps 50 --duration 0.3 --warmup 0.1 --request-timeout 200ms --slice 50ms"
        tracing = f"{trace_flag(collector)} --trace-sample 1"
        sides = load_sides(one.url, f"{flags} {tracing} --versus {other.url}")
    for side, server in zip(sides, [one, other], strict=True):
        own = [span for span in spans(collector) if span["tags"]["tailwatch.target"] == server.url]
        assert len(own) == side.figures["traces"]["exported"] == side.sent > 0
    assert {span["tags"]["error"] for span in own} == {"timed out"}


@pytest.mark.parametrize(
    ("answer", "cause"), [(ACCEPTED.replace(b"202", b"503"), "answered 503"), (never, "timed out")]
)
def test_a_failing_collector_costs_only_the_spans(answer, cause):
    with Http1Server() as server, Http1Server(answer) as collector:
        side = send(20, server.url, f"{trace_flag(collector)} --trace-sample 100%")
    assert side.succeeded == side.figures["traces"]["dropped"] == 20
    problem = side.problems["spans_dropped"]
    assert cause in problem["message"] and not problem["invalidates"]


def test_spans_go_to_the_collector_though_the_environment_names_a_proxy():
    with Http1Server() as server, Http1Server(ACCEPTED) as collector, Http1Server() as proxy:
        env = ["env", "NO_PROXY=", "no_proxy=", f"ALL_PROXY=http://127.0.0.1:{proxy.port}"]
        send(5, server.url, f"{trace_flag(collector)} --trace-sample 100%", prefix=env)
    assert (len(list(spans(collector))), len(proxy.requests)) == (5, 0)
