"""Loads of TLS handshakes, and the choice of cipher suite and resumption."""

import signal
import socket
import subprocess
import time
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

import pytest

from support.generator import MS, command, load, run, send, sides
from support.witness import closed_port, eventually, witness


def shake(count, url, flags=""):
    """Makes exactly `count` handshakes in each worker, however long that takes."""
    stop = f"--termination-predicate upstream_rq_total:{count - 1}"
    return load(url, f"--handshakes --rps max --duration 50 {stop} {flags}")


@contextmanager
def silent_server():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield f"https://127.0.0.1:{listener.getsockname()[1]}/"


@pytest.mark.parametrize(
    ("flags", "version", "cipher"),
    [
        ("--tls-cipher TLS_AES_128_GCM_SHA256", "1.3", "TLS_AES_128_GCM_SHA256"),
        ("--tls-cipher ECDHE-ECDSA-CHACHA20-POLY1305", "1.2", "ECDHE-ECDSA-CHACHA20-POLY1305"),
        ("--tls-version 1.2", "1.2", "ECDHE-ECDSA-AES256-GCM-SHA384"),
    ],
)
def test_the_server_sees_every_handshake_as_it_was_asked_for(tmp_path, flags, version, cipher):
    with witness(tmp_path) as server:
        side = shake(50, server.tls, f"{flags} --concurrency 2 --connections 8")
        assert Counter(server.seen()) == {("127.0.0.1", f"TLSv{version}", cipher, "0"): 100}
    assert side.succeeded == side["ssl.handshake"] == side.samples("handshake") == 100
    assert sum(second["completed"] for second in side.figures["seconds"]) == 100
    assert side.figures["handshakes"]["version"] == version
    assert side["ssl.session_reused"] == 0


@pytest.mark.parametrize(
    ("version", "options"), [("1.3", ""), ("1.2", ""), ("1.2", "no-tls-tickets")]
)
def test_all_but_the_first_handshakes_resume(tmp_path, version, options):
    with witness(tmp_path, options) as server:
        side = shake(200, server.tls, f"--tls-version {version} --tls-resume --connections 32")
        resumed = Counter(seen.resumed for seen in server.seen())
    assert resumed["1"] == side["ssl.session_reused"] >= 200 - 32
    assert resumed.total() == side.succeeded == 200


def test_a_server_that_will_not_resume_is_reported(tmp_path):
    with witness(tmp_path, "no-tls-tickets", tuning="tune.ssl.cachesize 0") as server:
        side = shake(20, server.tls, "--tls-version 1.2 --tls-resume --connections 2")
    assert (side.succeeded, side["ssl.session_reused"]) == (20, 0)
    assert not side.problems["not_resumed"]["invalidates"]


def test_requests_take_the_cipher_and_resume_too(tmp_path):
    cipher = "TLS_CHACHA20_POLY1305_SHA256"
    with witness(tmp_path) as server:
        send(5, server.tls, f"--tls-cipher {cipher} --tls-resume --max-requests-per-connection 1")
        seen = [(each.cipher, each.resumed) for each in server.seen()]
    assert seen[:5] == [(cipher, "0")] + 4 * [(cipher, "1")]


def test_a_paced_load_starts_on_time_and_leaves_out_its_warm_up(tmp_path):
    with witness(tmp_path) as server:
        start = time.time_ns() + 300 * MS
        flags = f"--handshakes --rps 50 --warmup 200ms --duration 400ms --start-at {start}"
        side = load(server.tls, flags)
        assert time.time_ns() >= start + 600 * MS
        assert len(server.seen()) == 10 + side.succeeded
    assert side.report["started_unix_ns"] >= start - MS
    assert side.planned == side.succeeded == side["ssl.handshake"] == 20
    assert side.samples("scheduled_to_response") == side.samples("lateness") == 20


def test_handshakes_spread_over_sources_and_leave_no_port_waiting(tmp_path):
    with witness(tmp_path) as server:
        shake(40, server.tls, "--source-address 127.0.0.2 --source-address 127.0.0.3")
        assert Counter(seen.source for seen in server.seen()) == {"127.0.0.2": 20, "127.0.0.3": 20}
        port = int(server.tls.rstrip("/").rsplit(":", 1)[1])
        sockets = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()]
    ours = {f"{source}00007F" for source in ("02", "03")}
    assert not [row for row in sockets if row[1][:8] in ours and row[2].endswith(f":{port:04X}")]


def test_a_refusal_that_comes_after_our_part_of_the_handshake_is_a_failure(tmp_path):
    with witness(tmp_path, f"verify required ca-file {tmp_path}/server.pem") as server:
        side = shake(5, server.tls, "--tls-version 1.3")
    assert (side.succeeded, side.failed) == (0, 5)
    assert "CertificateRequired" in side.problems["target_errors"]["message"]


def test_a_handshake_that_gets_no_answer_times_out_and_holds_up_the_rest():
    with silent_server() as url:
        flags = "--handshakes --rps 100 --duration 200ms --connections 2 --timeout 1"
        side = load(url, flags)
        dropped = load(url, f"{flags} --open-loop")
    assert (side.timed_out, side.unsent) == (dropped.timed_out, dropped.unsent) == (2, 18)
    assert side.percentile(50) >= 999 * MS
    assert (side.samples("scheduled_to_response"), dropped.samples("scheduled_to_response")) == (
        20,
        2,
    )


def test_a_closed_port_fails_the_run_or_is_tried_with_pauses():
    with closed_port() as address:
        result = run("--handshakes", "--duration", 50, f"https://{address}")
        side = load(f"https://{address}", "--handshakes --rps max --connections 1 --duration 300ms")
    assert result.returncode == 1 and "benchmark.pool_connection_failure:0" in result.stderr
    assert 0 < side.failed == side.sent < 20


def test_a_signal_ends_the_run_with_its_results(tmp_path):
    flags = ["--handshakes", "--rps", 100, "--no-duration", "--output-format", "tailwatch"]
    with (
        witness(tmp_path) as server,
        subprocess.Popen(command(*flags, server.tls), stdout=subprocess.PIPE) as process,
    ):
        try:
            eventually(lambda: "seen" in server.log.read_text())
        finally:
            process.send_signal(signal.SIGTERM)
        [side] = sides(process.communicate(timeout=30)[0])
    assert process.returncode == 0 and side.report["interrupted"] and side.succeeded > 0


def test_only_the_chosen_group_is_offered(tmp_path):
    with witness(tmp_path, "curves P-256") as server:
        agreed, refused = (shake(2, server.tls, f"--tls-group {g}") for g in ("P-256", "X25519"))
    assert (agreed.succeeded, agreed.figures["handshakes"]["key_exchange"]) == (2, "secp256r1")
    assert refused.failed == 2


def test_the_summary_names_what_was_agreed(tmp_path):
    with witness(tmp_path) as server:
        result = run("--handshakes", "--duration", "100ms", "--tls-version", "1.3", server.tls)
    assert "TLS 1.3, TLS_AES_256_GCM_SHA384, X25519" in result.stdout


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--handshakes http://{0}/", "needs an https URL"),
        ("--handshakes --rps 0 https://{0}/", "above zero"),
        ("--handshakes --request-body-size 5 https://{0}/", "--request-body-size"),
        ("--handshakes --versus https://{0}/ https://{0}/", "--versus"),
        ("--handshakes --expect-body ok https://{0}/", "--expect-body"),
        ("--handshakes --control https://{0}/", "--control"),
        ("--handshakes --protocol http3 https://{0}/", "HTTP/3"),
        ("--tls-resume http://{0}/", "needs an https URL"),
        ("--tls-cipher RC4 https://{0}/", "TLS_AES_128_GCM_SHA256"),
        ("--tls-cipher TLS_AES_128_GCM_SHA256 --tls-version 1.2 https://{0}/", "TLS 1.2"),
    ],
)
def test_what_cannot_be_done_is_refused(flags, cause):
    with closed_port() as address:
        result = run(*flags.format(address).split())
    assert (result.returncode, result.stdout) == (1, "") and cause in result.stderr
