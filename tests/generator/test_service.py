"""`--serve`, driven by a Python gRPC client, with nginx confirming the load."""

import json
import subprocess
import time

import grpc
import psutil
import pytest

from support.grpc_peers import serve_command, serving
from support.nginx_log import logging_nginx, wait_until

TOKEN = "0123456789abcdef"
INVALID_ARGUMENT, FAILED_PRECONDITION, INTERNAL, UNAVAILABLE = 3, 9, 13, 14


@pytest.fixture
def nginx(tmp_path):
    with logging_nginx(tmp_path / "nginx") as nginx:
        yield nginx


@pytest.fixture
def service():
    with serving() as service:
        yield service


def counters(response):
    assert response.output.results[-1].name == "global"
    return {counter.name: counter.value for counter in response.output.results[-1].counters}


def exactly(count):
    return {
        "requests_per_second": 100,
        "no_duration": True,
        "connections": 1,
        "termination_predicates": {"upstream_rq_total": count - 1},
    }


def children(service):
    return psutil.Process(service.process.pid).children()


def test_a_run_sends_what_was_asked_and_returns_nighthawks_output(service, nginx):
    request = {
        "request_method": "PUT",
        "request_headers": [{"header": {"key": "x-tag", "value": "blue"}}],
        "json_body": '{"a": 1}',
    }
    began = time.time()
    response = service.run(
        uri=nginx.url("http2") + "a?b",
        protocol={"value": "HTTP2"},
        request_options=request,
        concurrency="2",
        execution_id="seventh",
        **exactly(10),
    )
    assert not response.HasField("error_detail")
    assert counters(response)["benchmark.http_2xx"] == 20
    parts = ["method", "path", "protocol", "tag", "kind", "body"]
    assert {tuple(seen[part] for part in parts) for seen in nginx.requests(20)} == {
        ("PUT", "/a?b", "HTTP/2.0", "blue", "application/json", '{"a": 1}')
    }
    output = response.output
    assert [result.name for result in output.results] == ["worker_0", "worker_1", "global"]
    assert began - 1 <= output.timestamp.seconds <= time.time()
    assert output.options.execution_id.value == "seventh"
    statistics = {statistic.id: statistic for statistic in output.results[-1].statistics}
    latency = statistics["benchmark_http_client.request_to_response"]
    assert latency.count == latency.percentiles[-1].count == 20
    times = [each.ToNanoseconds() for each in [latency.min, latency.mean, latency.max]]
    assert 0 < times[0] <= times[1] <= times[2]
    assert statistics["benchmark_http_client.response_body_size"].raw_max == len("ok")


def test_nighthawks_command_line_gets_one_response_though_it_sends_its_defaults(service, nginx):
    # Verbosity, output format, MRU reuse, multiple connections off, service, flush interval.
    defaults = bytes.fromhex("3a020801 42020802 ba01020801 f20100 fa01030a0178 9a02020805")
    response = service.run(
        encoded=defaults,
        uri=nginx.url(),
        duration="1.5s",
        trace="",
        max_active_requests=100,
        max_concurrent_streams=2**31 - 1,
        max_requests_per_connection=4294937295,
        failure_predicates={"benchmark.http_5xx": 0, "requestsource.upstream_rq_5xx": 0},
    )
    assert not response.HasField("error_detail")
    nginx.requests(counters(response)["benchmark.http_2xx"])
    assert response.output.options.requests_per_second.value == 5


def test_a_run_reports_progress_changes_its_rate_and_is_cancelled(service, nginx):
    stream = service.stream().start(
        progress=True, uri=nginx.url(), requests_per_second=2, no_duration=True
    )
    assert stream.read().progress.completed < 50
    for refused in [{"requests_per_second": -1}, {}]:
        stream.send(update_request=refused)
        assert stream.result().error_detail.code == INVALID_ARGUMENT
    stream.send(update_request={"requests_per_second": 300})
    busy = next(each.progress for each in stream.responses if each.progress.completed > 100)
    assert 0 < busy.p50_ns <= busy.p99_ns
    stream.send(update_request={"requests_per_second": 0})
    next(each for each in stream.responses if each.progress.completed == 0)
    stream.send(cancellation_request={})
    response = stream.result()
    assert not response.HasField("error_detail")
    assert nginx.count() >= busy.completed
    assert counters(response)["upstream_rq_total"] >= nginx.count()

    stream.send(update_request={"requests_per_second": 1})
    assert stream.read().error_detail.code == FAILED_PRECONDITION
    again = stream.start(uri=nginx.url(), **exactly(3)).read()
    assert counters(again)["benchmark.http_2xx"] == 3


def test_only_its_own_client_can_touch_a_run(service, nginx):
    owner = service.stream().start(progress=True, uri=nginx.url(), duration="50s")
    owner.read()
    other = service.stream()
    other.send(cancellation_request={})
    other.send(update_request={"requests_per_second": 9})
    assert other.read().error_detail.code == FAILED_PRECONDITION
    assert other.start(uri=nginx.url()).read().error_detail.code == UNAVAILABLE
    assert owner.read().HasField("progress")


@pytest.mark.parametrize("leaving", ["cancels", "closes its half and cancels", "disconnects"])
def test_a_client_that_goes_away_ends_its_run(service, nginx, leaving):
    stream = service.stream().start(uri=nginx.url(), duration="50s")
    if "half" in leaving:
        stream.close()
    wait_until(nginx.count)
    assert len(children(service)) == 1
    service.channel.close() if leaving == "disconnects" else stream.responses.cancel()
    wait_until(lambda: not children(service))


def test_a_stopped_service_delivers_the_results_so_far(service, nginx):
    stream = service.stream().start(uri=nginx.url(), duration="50s")
    wait_until(nginx.count)
    service.process.terminate()
    assert counters(stream.read())["upstream_rq_total"] >= 1
    assert service.process.wait(30) == 0


def test_a_failure_predicate_gives_an_error_with_the_output(service, nginx):
    response = service.run(uri=nginx.url() + "missing", duration="50s")
    assert response.error_detail.code == INTERNAL
    assert "benchmark.http_4xx" in response.error_detail.message
    assert counters(response)["benchmark.http_4xx"] >= 1


def test_options_that_would_not_be_obeyed_are_refused_by_name(service, nginx):
    split_header = {"request_headers": [{"header": {"key": "a", "value": "1\nb: 2"}}]}
    refusals = {
        "transport_socket": {"encoded": bytes.fromhex("da0100")},
        "tunnel_options": {"encoded": bytes.fromhex("920700")},
        "reuse_strategy MRU": {"encoded": bytes.fromhex("ba01020801")},
        "numbered 500": {"encoded": bytes.fromhex("a01f01")},
        "protocol 7": {"protocol": {"value": 7}},
        "--rps": {"requests_per_second": 20_000_000},
        "--duration": {"duration": "-1s"},
        "no.such": {"failure_predicates": {"no.such": 1}},
        "either uri or multi_target": {"multi_target": {}},
        'the header "a"': {"request_options": split_header},
    }
    for cause, options in refusals.items():
        error = service.run(uri=nginx.url(), **options).error_detail
        assert (error.code, cause in error.message) == (INVALID_ARGUMENT, True), error
    assert nginx.count() == 0


def test_a_clients_text_never_becomes_a_flag(service, nginx, tmp_path):
    (tmp_path / "private").write_text("private")
    flag = f"--request-body-file={tmp_path / 'private'}"
    response = service.run(uri=nginx.url(), labels=[flag, f"a {flag}"], **exactly(1))
    assert not response.HasField("error_detail")
    assert nginx.requests(1)[0]["body"] == ""
    # The space makes it a bad URL, where it would otherwise be looked up as a host.
    assert service.run(uri="--label=a b").error_detail.message.startswith("bad URL")


def test_headers_stay_out_of_the_process_list(service, nginx):
    request = {"request_headers": [{"header": {"key": "x-tag", "value": "hush"}}]}
    stream = service.stream().start(uri=nginx.url(), request_options=request, duration="50s")
    wait_until(nginx.count)
    assert json.loads(nginx.log.read_text().splitlines()[0])["tag"] == "hush"
    assert "hush" not in " ".join(children(service)[0].cmdline())
    stream.responses.cancel()


def test_a_token_is_required_once_it_is_set(nginx, tmp_path):
    (tmp_path / "token").write_text(TOKEN + "\r\n")
    with serving("--serve-token-file", tmp_path / "token") as service:
        for wrong in [None, TOKEN[:-1], TOKEN[:-1] + "0", TOKEN + "0"]:
            with pytest.raises(grpc.RpcError) as refusal:
                service.stream(wrong).start(uri=nginx.url()).read()
            assert refusal.value.code() == grpc.StatusCode.UNAUTHENTICATED
        service.stream(TOKEN).start(uri=nginx.url(), **exactly(2)).read()
    nginx.requests(2)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        # An address for documentation, which no machine has to listen on.
        ("192.0.2.1:0", "needs --serve-token-file"),
        ("0 --serve-token-file /dev/null", "must be 16 to 1024"),
        ("0 --rps 5", "--serve goes only with"),
        ("nowhere", "expected HOST:PORT"),
    ],
)
def test_the_service_refuses_to_start(arguments, cause):
    command = serve_command(*arguments.split())
    result = subprocess.run(command, capture_output=True, text=True, timeout=30)
    assert result.returncode == 1
    assert cause in result.stderr
