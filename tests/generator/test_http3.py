"""HTTP/3 against caddy, whose access log says what arrived."""

import hashlib
import json
import random
import socket
import subprocess
from collections import Counter

import pytest

from support import caddy
from support.generator import MS, command, in_namespaces, load, load_sides, run, send, sides
from support.real_servers import write_certificate

ONE_AT_A_TIME = "-p http3 --max-active-requests 1"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with caddy.running(tmp_path_factory.mktemp("caddy")) as server:
        yield server


def test_counts_equal_the_access_log(server):
    # Each connection takes more requests than the 100 streams that caddy first allows.
    flags = "-p http3 --rps max --connections 2 --concurrency 2 --duration 30"
    side = load(server.url("/ten?many"), f"{flags} --termination-predicate benchmark.http_2xx:499")
    entries = server.logged(side.sent, "?many")
    assert side.succeeded == side.sent == len(entries) >= 1000
    assert {(entry["request"]["proto"], entry["size"]) for entry in entries} == {("HTTP/3.0", 10)}
    assert side["upstream_cx_http3_total"] == side["upstream_cx_total"] == 4
    assert side["ssl.handshake"] == side.samples("handshake") == 4


def test_paced_load_is_sliced_between_two_sides(server):
    flags = "-p http3 --rps 100 --duration 0.3 --prefetch-connections --versus"
    both = load_sides(server.url("/ten?left"), flags, server.url("/ten?right"))
    for side, tag in zip(both, ["?left", "?right"], strict=True):
        assert side.planned == 30
        assert side.succeeded == side.sent == len(server.logged(side.sent, tag)) > 0
        assert side.samples("first_byte") == side.sent


def test_a_mix_speaks_three_protocols_and_checks_bodies(server, tmp_path):
    (server.folder / "www/page").write_bytes(bytes(50_000) + b"the end")
    mix = [
        {"name": "one", "path": "/ten?mix", "protocol": "http1"},
        {"name": "two", "path": "/ten?mix", "protocol": "http2"},
        {"name": "found", "path": "/page?mix", "expect": {"body": "the end"}},
        {"name": "missing", "path": "/ten?mix", "expect": {"body": "the end"}},
    ]
    (tmp_path / "mix").write_text(json.dumps(mix))
    side = send(80, server.url("/"), f"-p http3 --mix {tmp_path}/mix --seed 1")
    figures = side.figures["requests"]
    done = {name: each["counts"]["completed"] for name, each in figures.items()}
    assert all(done.values())
    assert Counter(entry["request"]["proto"] for entry in server.logged(80, "?mix")) == {
        "HTTP/1.1": done["one"],
        "HTTP/2.0": done["two"],
        "HTTP/3.0": done["found"] + done["missing"],
    }
    assert side["benchmark.check_failed"] == done["missing"]
    assert figures["found"]["counts"]["succeeded"] == done["found"]
    assert figures["found"]["body_bytes"] == 50_007 * done["found"]


def test_a_name_is_reached_on_whichever_address_answers(server, tmp_path):
    (tmp_path / "hosts").write_text("127.0.0.1 both.test\n::1 both.test\n")
    prefix = in_namespaces(["--mount"], f"mount --bind {tmp_path}/hosts /etc/hosts")
    url = f"https://both.test:{server.port}/ten"
    side = send(3, url, "-p http3 --sni localhost", prefix=prefix)
    assert (side.succeeded, side["benchmark.pool_connection_failure"]) == (3, 0)


def test_the_method_headers_source_and_tls_flags_arrive(server):
    flags = (
        f"-p http3 --request-method DELETE --source-address 127.0.0.7 --sni localhost "
        f"--tls-ca {server.folder}/server.pem --latency-response-header-name X-Took"
    )
    headers = ["--request-header", "X-Long: " + "é~" * 900, "--request-header", "Host: app.test"]
    side = send(1, server.url("/ten?flags"), flags, *headers, "--tls-cipher=TLS_AES_128_GCM_SHA256")
    request = server.logged(1, "?flags")[0]["request"]
    assert (request["method"], request["host"]) == ("DELETE", "app.test")
    assert request["headers"]["X-Long"] == ["é~" * 900]
    assert request["remote_ip"] == "127.0.0.7"
    assert side.percentile(50, "origin") == pytest.approx(250 * MS, rel=0.01)


@pytest.mark.parametrize("status", [204, 304, 404, 418, 500, 503])
def test_statuses_are_read_from_the_static_table_and_from_text(server, status):
    side = send(2, server.url(f"/status/{status}"), "-p http3")
    assert side.completed == side[f"benchmark.http_{status // 100}xx"] == 2


def test_a_large_reply_is_counted_and_head_awaits_none(server):
    size = 20_000_000  # Over a stream's window.
    (server.folder / "www/large").write_bytes(bytes(size))
    side = send(1, server.url("/large?get"), "-p http3")
    assert (side.succeeded, server.logged(1, "?get")[0]["size"]) == (1, size)
    assert side.figures["body_bytes"] == size
    assert size < side["upstream_cx_rx_bytes_total"] < 2 * size
    assert send(2, server.url("/large"), "-p http3 --request-method HEAD").succeeded == 2


def upload(folder, size):
    """The flags that post a random body, and its digest."""
    body = random.Random(size).randbytes(size)
    (folder / "body").write_bytes(body)
    flags = f"-p http3 --request-method POST --request-body-file {folder}/body"
    return flags, hashlib.sha256(body).hexdigest()


def test_large_request_bodies_arrive_whole(server, tmp_path):
    flags, digest = upload(tmp_path, 4_000_000)
    assert send(3, server.url("/upload"), flags).succeeded == server.uploads.count(digest) == 3


def test_a_reply_that_comes_before_the_body_is_sent_completes(server):
    flags = f"{ONE_AT_A_TIME} --request-method POST --request-body-size 50000000"
    side = send(3, server.url("/status/413"), flags)
    assert (side["benchmark.http_4xx"], side["upstream_cx_total"]) == (3, 1)
    assert side["upstream_cx_tx_bytes_total"] < 50_000_000


def test_lost_datagrams_are_sent_again(server, tmp_path):
    flags, digest = upload(tmp_path, 20_000)
    # Only a timer can make good the loss of the very first.
    with caddy.lossy_path(server.port, lambda number: number % 10 == 0) as port:
        side = send(10, f"https://127.0.0.1:{port}/upload", f"{flags} --max-active-requests 2")
    assert side.succeeded == server.uploads.count(digest) == 10


def test_connections_are_replaced_after_their_share(server):
    side = send(12, server.url("/ten?share"), f"{ONE_AT_A_TIME} --max-requests-per-connection 4")
    ports = Counter(entry["request"]["remote_port"] for entry in server.logged(12, "?share"))
    assert side.succeeded == 12
    assert all(count % 4 == 0 for count in ports.values()) and len(ports) > 1


def test_requests_that_time_out_are_cancelled_and_free_their_streams(server):
    side = send(110, server.url("/never"), "-p http3 --request-timeout 200ms")
    assert (side.timed_out, side["upstream_cx_total"]) == (110, 1)
    assert side.percentile(0) >= 199 * MS


def test_the_server_name_and_a_client_certificate_are_presented(server, tmp_path):
    pem, flags = write_certificate(tmp_path / "client.pem"), "-p http3 --sni mutual.test"
    assert send(1, server.url("/ten"), f"{flags} --tls-cert {pem} --tls-key {pem}").succeeded == 1
    stops = [
        f"--termination-predicate=benchmark.{counter}:0"
        for counter in ["pool_connection_failure", "stream_resets", "http_2xx"]
    ]
    side = load(server.url("/ten"), f"{flags} --duration 30", *stops)
    assert side.completed == 0
    assert "cryptographic handshake failed" in side.problems["target_errors"]["message"]


def test_a_certificate_from_another_authority_is_refused(server, tmp_path):
    flags = f"-p http3 --tls-ca {write_certificate(tmp_path / 'other.pem')} --duration 30"
    stop = "--termination-predicate benchmark.pool_connection_failure:0"
    side = load(server.url("/ten"), f"{flags} {stop}")
    assert side.sent == 0
    assert "certificate" in side.problems["target_errors"]["message"]


def test_a_server_that_is_not_there_is_blamed():
    flags = "-p http3 --duration 30 --termination-predicate benchmark.pool_connection_failure:2"
    side = load(f"https://127.0.0.1:{caddy.free_port()}/", f"{flags} --rps 100")
    assert (side.sent, side["upstream_cx_connect_timeout"]) == (0, 0)
    assert "refused" in side.problems["target_errors"]["message"]


def test_a_server_that_never_answers_times_out():
    with socket.socket(type=socket.SOCK_DGRAM) as silent:
        silent.bind(("127.0.0.1", 0))
        flags = "-p http3 --duration 30 --timeout 100ms"
        stop = "--termination-predicate upstream_cx_connect_timeout:0"
        side = load(f"https://127.0.0.1:{silent.getsockname()[1]}/", f"{flags} {stop}")
        assert len(silent.recv(2000)) >= 1200
    assert (side.sent, side["benchmark.pool_connection_failure"]) == (0, 1)


def test_a_server_that_goes_away_fails_what_was_in_flight(tmp_path):
    flags = (
        "-p http3 --rps 100 --duration 50 --request-timeout 50 --output-format tailwatch "
        "--failure-predicate benchmark.pool_connection_failure:0"
    )
    with caddy.running(tmp_path) as server:
        arguments = command(*flags.split(), server.url("/never"))
        with subprocess.Popen(arguments, stdout=subprocess.PIPE) as process:
            caddy.wait_until(lambda: len(server.held) >= 5)
            server.process.kill()
            (side,) = sides(process.communicate(timeout=60)[0])
    assert (process.returncode, side["upstream_cx_destroy_remote"]) == (1, 1)
    assert side.failed == side.sent >= 5
    assert "refused" in side.problems["target_errors"]["message"]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("http://127.0.0.1:PORT/", "needs an https URL"),
        ("--tls-version 1.2 https://127.0.0.1:PORT/", "needs TLS 1.3"),
        ("--tls-cipher TLS_CHACHA20_POLY1305_SHA256 https://127.0.0.1:PORT/", "TLS_AES_128_GCM"),
        ("--handshakes https://127.0.0.1:PORT/", "use TCP"),
        ("--unix-socket FOLDER/s https://127.0.0.1:PORT/", "--unix-socket"),
        ("--request-header Connection:close https://127.0.0.1:PORT/", "forbid"),
    ],
)
def test_what_http3_cannot_do_is_refused(server, flags, cause):
    flags = flags.replace("PORT", str(server.port)).replace("FOLDER", str(server.folder))
    result = run("-p", "http3", *flags.split())
    assert (result.returncode, result.stdout) == (1, "")
    assert cause in result.stderr
