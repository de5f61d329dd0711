"""How the engine paces and accounts for requests that come from a feed."""

import json
import threading

import pytest

from support.generator import MS, load, load_sides, run
from support.grpc_peers import request_source
from support.scripted import Http1Server, Http2Server, never


@pytest.fixture
def recording(tmp_path):
    def write(entries):
        path = tmp_path / "requests.jsonl"
        path.write_text("".join(json.dumps(entry) + "\n" for entry in entries))
        return path

    return write


def test_the_end_of_the_feed_ends_the_load_on_both_sides(recording):
    path = recording({"at": n / 100, "path": f"/{n}", "name": f"n{n % 2}"} for n in range(30))
    with Http1Server() as one, Http1Server() as other:
        flags = f"--replay {path} --no-duration --connections 1 --warmup 95ms --slice 50ms"
        sides = load_sides(one.url, f"{flags} --versus {other.url}")
    for side, server in zip(sides, [one, other], strict=True):
        assert [request.split()[1] for request in server.requests] == [
            b"/%d" % n for n in range(30)
        ]
        assert side.succeeded == side.planned == 20
        assert side.figures["requests"]["n1"]["counts"]["succeeded"] == 10
        assert side.figures["duration_ns"] >= 195 * MS


def test_a_fed_request_overrides_the_flags_and_is_resent_whole(recording):
    def answer(peer, stream, number):
        if number == 0:
            peer.reset_stream(stream, 7)
        else:
            peer.reply(stream, status=404)

    first = {"path": "/a", "method": "POST", "body": "hi", "headers": {"x-a": "2"}}
    path = recording([{**first, "expect_status": 404}, {"path": "/b"}])
    with Http2Server(answer) as server:
        flags = f"--h2 --replay {path} --replay-untimed --rps max --max-active-requests 1"
        side = load(server.url, f"{flags} --duration 30 --request-header X-A:1")
    received = [(h[":method"], h[":path"], h["x-a"], body) for h, body in server.requests]
    assert received == [("POST", "/a", "2", b"hi")] * 2 + [("GET", "/b", "1", b"")]
    assert (side.sent, side.succeeded, side["upstream_rq_retry"]) == (2, 1, 1)


def test_what_a_stalled_target_never_got_is_unsent_and_not_the_feeds_fault(recording):
    path = recording({"at": n / 100_000, "path": "/"} for n in range(20_000))
    with Http1Server(never) as server:
        flags = f"--replay {path} --duration 99.995ms --connections 1 --timeout 100ms"
        side = load(server.url, flags)
    assert side.planned == 10_000 and side.sent <= 1
    assert "feed_behind" not in side.problems


def test_names_beyond_the_limit_are_counted_together(recording):
    path = recording({"path": "/", "name": f"{n}"} for n in range(230))
    with Http1Server() as server:
        flags = f"--replay {path} --replay-untimed --rps max --duration 30 --connections 1"
        named = load(server.url, flags).figures["requests"]
    assert len(named) == 201 and named["(other)"]["counts"]["succeeded"] == 30


def test_a_feed_that_stalls_is_the_generators_fault():
    def responses(context):
        yield from [{"request_specifier": {"path": "/"}}] * 5
        hung_up = threading.Event()
        context.add_callback(hung_up.set)
        hung_up.wait(30)

    with Http1Server() as server, request_source(responses) as source:
        side = load(server.url, f"--request-source {source} --rps 100 --duration 1")
    assert (side.planned, side.sent, len(server.requests)) == (100, 5, 5)
    problem = side.problems["feed_behind"]
    assert (problem["blame"], problem["invalidates"]) == ("generator", True)
    assert "target_slow" not in side.problems


def test_a_feed_that_ends_in_the_warm_up_is_invalid(recording):
    with Http1Server() as server:
        side = load(server.url, f"--replay {recording([{'at': 0, 'path': '/'}])} --warmup 50s")
    assert (side.planned, len(server.requests), side.valid) == (0, 1, False)
    assert "feed_short" in side.problems


def test_an_error_in_the_feed_ends_the_run_with_its_message(recording):
    path = recording([{"path": "/"}] * 3 + [{"path": 5}])
    with Http1Server() as server:
        result = run("--replay", path, "--replay-untimed", "--no-duration", server.url)
    assert (result.returncode, result.stdout) == (1, "")
    assert "line 4" in result.stderr and "cannot start" not in result.stderr
