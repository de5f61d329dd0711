"""HTTP/2 against a scripted server whose library checks every frame that we send."""

import time

import pytest
from h2.errors import ErrorCodes

from support.generator import MS, load, send
from support.scripted import Http1Server, Http2Server, never

# Enough for a limit on streams to matter, then time for each to finish.
BURST = "--h2 --connections 1 --rps 20 --burst-size 20 --duration 1"


@pytest.mark.parametrize("table_size", [4096, 100, 0])
@pytest.mark.parametrize("header_size", [10, 5000, 40000])
def test_headers_arrive_intact_whatever_the_table_size(table_size, header_size):
    headers = ["--request-header", f"X-Big: {'é~' * (header_size // 3)}"]
    headers += ["--request-header", ":authority: example.test", "--request-header", "A: b"]
    with Http2Server(settings={"HEADER_TABLE_SIZE": table_size}) as server:
        side = send(4, f"{server.url}x?y", "--protocol http2", *headers)
    expected = {":method": "GET", ":scheme": "http", ":authority": "example.test"}
    expected |= {":path": "/x?y", "x-big": "é~" * (header_size // 3), "a": "b"}
    assert server.requests == [(expected, b"")] * 4
    assert (side.succeeded, side["upstream_cx_http2_total"]) == (4, 1)


def test_goaway_resends_only_the_streams_above_the_last():
    def answer(peer, stream, _):
        if stream == 9:
            peer.go_away(stream)
        peer.reply(stream)

    with Http2Server(answer) as server:
        side = load(server.url, BURST)
    assert side.sent == side.succeeded == len(server.requests) == 20
    assert side["upstream_rq_retry"] == 15 + 10 + 5
    assert len(server.connections) >= 4


def test_a_server_that_always_goes_away_is_not_stormed():
    with Http2Server(lambda peer, *_: peer.go_away(0)) as server:
        side = load(server.url, "--h2 --rps max --duration 0.5 --timeout 0.5")
    assert side.completed == 0
    assert 1 < len(server.connections) < 40


def test_a_low_stream_limit_is_obeyed():
    with Http2Server(settings={"MAX_CONCURRENT_STREAMS": 3}) as server:
        side = load(server.url, BURST)
    assert (side.succeeded, max(server.concurrency)) == (20, 3)


def test_a_late_stream_limit_is_obeyed():
    def answer(peer, stream, number):
        if number == 0:
            peer.change(MAX_CONCURRENT_STREAMS=2)
        peer.reply(stream)

    with Http2Server(answer) as server:
        side = send(60, server.url, "--h2 --max-active-requests 20")
    assert side.succeeded == 60
    assert max(server.concurrency[:20]) > 2 >= max(server.concurrency[20:])


def test_more_connections_open_when_streams_run_out():
    with Http2Server(never) as server:
        flags = "--h2 --rps 12 --burst-size 12 --duration 1 --timeout 1 --max-concurrent-streams 4"
        side = load(server.url, flags)
    assert (side.unfinished, len(server.connections), max(server.concurrency)) == (12, 3, 4)


def test_streams_are_spread_over_the_connections_asked_for():
    peers = []

    def answer(peer, stream, _):
        peers.append(peer)
        peer.reply(stream)

    with Http2Server(answer) as server:
        load(server.url, BURST, "--connections", 4)
    assert [peers.count(peer) for peer in set(peers)] == [5] * 4


def test_a_refused_stream_is_retried_and_counted():
    def answer(peer, stream, number):
        if number < 7:
            peer.reset_stream(stream, ErrorCodes.REFUSED_STREAM)
        else:
            peer.reply(stream)

    with Http2Server(answer) as server:
        side = load(server.url, BURST)
    assert (side.sent, side.succeeded, side["upstream_rq_retry"]) == (20, 20, 7)


@pytest.mark.parametrize(("code", "tries"), [("REFUSED_STREAM", 11), ("INTERNAL_ERROR", 1)])
def test_a_stream_that_is_always_reset_fails(code, tries):
    with Http2Server(lambda peer, id_, _: peer.reset_stream(id_, ErrorCodes[code])) as server:
        side = load(server.url, "--h2 --rps 1 --duration 0.1")
    assert (side.failed, len(server.requests)) == (1, tries)


@pytest.mark.parametrize(("window", "size"), [(7, 300), (65535, 300_000)])
def test_a_request_body_waits_for_flow_control(window, size):
    with Http2Server(settings={"INITIAL_WINDOW_SIZE": window}) as server:
        side = send(4, server.url, f"--h2 --request-method POST --request-body-size {size}")
    assert side.succeeded == 4
    assert [body for _, body in server.requests] == [b"a" * size] * 4


def test_a_window_that_never_opens_times_out():
    with Http2Server(settings={"INITIAL_WINDOW_SIZE": 5}, gives_credit=False) as server:
        side = send(3, server.url, "--h2 --request-body-size 100 --request-timeout 200ms")
    assert side.timed_out == 3
    assert server.resets == [ErrorCodes.CANCEL] * 3


def test_large_replies_are_never_held_back_and_take_little_memory():
    with Http2Server(lambda peer, stream, _: peer.reply(stream, bytes(10_000_000))) as server:
        side = send(3, server.url, "--h2", prefix=["prlimit", "--data=9000000"])
    assert side.succeeded == 3
    assert 30_000_000 < side["upstream_cx_rx_bytes_total"] < 30_030_000


@pytest.mark.parametrize(
    ("method", "status", "succeeded"), [("HEAD", 200, 2), ("GET", 304, 2), ("GET", 200, 0)]
)
def test_a_missing_body_fails_only_where_one_is_due(method, status, succeeded):
    def answer(peer, stream, _):
        peer.reply(stream, b"", status, [("content-length", "50")])

    with Http2Server(answer) as server:
        side = send(2, server.url, f"--h2 --request-method {method}")
    assert (side.succeeded, side.failed) == (succeeded, 2 - succeeded)


def test_interim_replies_pings_and_trailers_leave_one_completion():
    def answer(peer, stream, _):
        peer.send_headers(stream, [(":status", "103")])
        peer.ping(b"12345678")
        peer.flush()
        time.sleep(0.05)
        peer.send_headers(stream, [(":status", "418"), ("x-took", "12us")])
        peer.send_headers(stream, [("x-sum", "0")], end_stream=True)

    with Http2Server(answer) as server:
        side = send(3, server.url, "--h2 --latency-response-header-name X-Took")
    assert side["benchmark.http_4xx"] == side.samples("origin") == side.completed == 3
    assert side.percentile(1) >= 50 * MS


@pytest.mark.parametrize("payload", [b"", b"\x00\x01x\x01y" * 100], ids=["empty", "full"])
def test_endless_continuation_frames_are_refused(payload):
    def answer(peer, stream, _):
        def frame(kind):
            return len(payload).to_bytes(3) + bytes([kind, 0]) + stream.to_bytes(4) + payload

        peer.socket.sendall(frame(1) + frame(9) * 10_000)

    with Http2Server(answer) as server:
        side = send(1, server.url, "--h2")
    assert side.failed == 1
    assert "limit of 64 KiB" in side.problems["target_errors"]["message"]


def test_there_is_no_falling_back_to_http1():
    with Http1Server() as server:
        side = load(server.url, "--h2 --rps 1 --duration 0.1")
    assert (side.sent, side.unsent) == (0, 1)
    assert "does not speak HTTP/2" in side.problems["target_errors"]["message"]
