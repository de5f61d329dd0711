"""`--request-source`, fed by a Python gRPC service, with nginx confirming the load."""

import itertools

import grpc
import pytest

from support.generator import load, run
from support.grpc_peers import request_source, serving
from support.nginx_log import logging_nginx, wait_until
from support.upstream import free_port


@pytest.fixture
def nginx(tmp_path):
    with logging_nginx(tmp_path / "nginx") as nginx:
        yield nginx


def headers(pairs):
    return {"headers": [{"key": key, "value": value} for key, value in pairs.items()]}


def numbered(numbers):
    return ({"request_specifier": {"path": f"/{number}"}} for number in numbers)


@pytest.mark.parametrize("protocol", ["http1", "http2"])
def test_the_sources_fields_replace_the_flags(nginx, protocol):
    explicit = {"method": "POST", "path": "/a?b", "authority": "shop.test", "content_length": 3}
    responses = [
        {},
        {"request_specifier": {**explicit, "v3_headers": headers({":path": "/no", "X-Tag": "1"})}},
        {"request_specifier": {"headers": headers({":method": "DELETE", ":path": "/old"})}},
        {"request_specifier": {"path": "/missing"}, "expectations": {"response_code": 404}},
        {"expectations": {"response_code": 201}},
    ]
    with request_source(lambda _: responses) as source:
        flags = f"--request-source {source} -p {protocol} --rps 100 --max-active-requests 1"
        side = load(nginx.url(protocol) + "base", f"{flags} --no-duration --request-header x-tag:0")
    assert (side.completed, side.succeeded, side["benchmark.check_failed"]) == (5, 4, 1)
    host = f"127.0.0.1:{nginx.ports[protocol]}"
    parts = ["method", "path", "host", "tag", "body"]
    assert [tuple(seen[part] for part in parts) for seen in nginx.requests(5)] == [
        ("GET", "/base", host, "0", ""),
        ("POST", "/a?b", "shop.test", "1", "aaa"),
        ("DELETE", "/old", host, "0", ""),
        ("GET", "/missing", host, "0", ""),
        ("GET", "/base", host, "0", ""),
    ]


def test_each_worker_keeps_asking_until_the_source_ends(nginx):
    # The first is longer than the two batches that are asked for at the start.
    shares = [range(1100), range(1100, 1200)]
    with request_source(lambda _: numbered(shares.pop())) as source:
        flags = f"--request-source {source} --rps max --connections 2 --concurrency 2"
        side = load(nginx.url(), f"{flags} --no-duration")
    assert side.succeeded == 1200
    assert sorted(int(seen["path"][1:]) for seen in nginx.requests(1200)) == list(range(1200))


def test_an_endless_source_is_read_only_a_little_ahead(nginx):
    numbers = itertools.count()
    with request_source(lambda _: numbered(numbers)) as source:
        side = load(nginx.url(), f"--request-source {source} --rps 10 --duration 2")
    assert side.planned == 20
    assert next(numbers) < 3200


def test_a_source_that_fails_during_the_run_fails_it(nginx):
    def responses(context):
        yield from numbered(range(3))
        wait_until(nginx.count)
        context.abort(grpc.StatusCode.DATA_LOSS, "the tape broke")

    with request_source(responses) as source:
        result = run("--request-source", source, "--rps", 50, "--no-duration", nginx.url())
    assert result.returncode == 1
    assert f"the request source {source} failed: DataLoss: the tape broke" in result.stderr


@pytest.mark.parametrize(
    ("responses", "cause"),
    [
        ([], "it ended without a request"),
        ([{"request_specifier": {"v3_headers": headers({"a": "1\r\nb: 2"})}}], "request 1: the h"),
        ([{"request_specifier": {"authority": "a\r\nb: 2"}}], "request 1: the authority"),
        ([{"request_specifier": {"content_length": 2**32 - 1}}], "request 1: the body is over"),
    ],
)
def test_a_bad_first_request_sends_no_load(nginx, responses, cause):
    with request_source(lambda _: responses) as source:
        result = run("--request-source", source, nginx.url())
    assert (result.returncode, nginx.count()) == (1, 0)
    assert cause in result.stderr


def test_a_source_that_is_not_there_is_named(nginx):
    source = f"grpc://127.0.0.1:{free_port()}"
    result = run("--request-source", source, nginx.url())
    assert result.returncode == 1
    assert f"{source} failed: Connection refused" in result.stderr


def test_the_service_can_be_given_a_source(nginx):
    with request_source(lambda _: numbered([7])) as source, serving() as service:
        response = service.run(uri=nginx.url(), request_source={"uri": source}, no_duration=True)
    assert not response.HasField("error_detail")
    assert nginx.requests(1)[0]["path"] == "/7"
