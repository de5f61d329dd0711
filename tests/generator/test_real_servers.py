"""Counts agree with the access logs of nginx, h2o and haproxy."""

import time

import pytest

from support import real_servers
from support.generator import load
from support.upstream import Upstream, program


@pytest.fixture(scope="module", params=real_servers.SERVERS)
def server(request, tmp_path_factory):
    program(request.param)
    with real_servers.running(request.param, tmp_path_factory.mktemp("server")) as server:
        yield server


@pytest.mark.parametrize("tls", ["", "--tls-version 1.2", "--tls-version 1.3"])
@pytest.mark.parametrize("protocol", ["http1", "http2"])
def test_counts_equal_the_access_log(server, protocol, tls):
    # nginx ends a connection after 100 requests here, with Connection: close or GOAWAY.
    flags = f"-p {protocol} {tls} --rps max --connections 3 --concurrency 2 --duration 30"
    before = server.logged_requests()
    url = server.url(protocol, bool(tls))
    side = load(url, f"{flags} --termination-predicate benchmark.http_2xx:999")
    deadline = time.monotonic() + 10
    while server.logged_requests() - before < side.sent and time.monotonic() < deadline:
        time.sleep(0.01)
    assert side.succeeded == side.sent == server.logged_requests() - before >= 2000


def test_http2_receive_windows_are_renewed():
    with Upstream("--body-size", 100_000_000) as server:
        flags = "--h2 --rps max --max-active-requests 1 --duration 50"
        side = load(server.url, f"{flags} --termination-predicate upstream_rq_total:11")
    assert (side.succeeded, side["upstream_cx_total"]) == (12, 1)
    assert side["upstream_cx_rx_bytes_total"] > 2**30
