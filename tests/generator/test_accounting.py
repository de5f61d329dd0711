"""Every request is accounted for, and a shortfall is laid at the right door."""

import os
import signal
import socket
import subprocess
import sys
import time

import pytest

from support.generator import MS, command, in_namespaces, load, run, send, sides
from support.scripted import OK, Http1Server, after, never

REPORT = ["--output-format", "tailwatch"]


def test_the_warmup_is_sent_but_left_out():
    with Http1Server() as server:
        side = load(server.url, "--rps 100 --warmup 300ms --duration 500ms --simple-warmup")
    assert (side.planned, side.succeeded, len(server.requests)) == (50, 50, 81)
    assert side.figures["duration_ns"] == 500 * MS


def test_a_rate_below_the_workers_and_connections_is_exact():
    with Http1Server() as server:
        flags = "--rps 0.5 --concurrency 4 --connections 10 --prefetch-connections"
        side = load(server.url, f"{flags} --duration 1.2 --request-timeout 900ms")
    assert (side.succeeded, side.timed_out, len(server.requests)) == (3, 0, 3)
    assert [worker["counts"]["sent"] for worker in side.figures["workers"]] == [1, 1, 1, 0]
    assert [second["completed"] for second in side.figures["seconds"]] == [2, 1]
    assert len(server.connections) == 40


def test_stages_shape_the_rate():
    with Http1Server() as server:
        side = load(server.url, "--stage 1s:0..60 --stage 1s:0 --stage 200ms:100")
    assert side.succeeded == len(server.requests) == 50
    assert [second["completed"] // 10 for second in side.figures["seconds"]] in [
        [3, 0, 2],
        [2, 0, 2],
    ]


def test_the_seed_fixes_poisson_arrivals():
    with Http1Server() as server:
        flags = "--rps 500 --duration 0.2 --arrival poisson --jitter-uniform 1ms --seed"
        first, again, other = (load(server.url, flags, seed).planned for seed in (1, 1, 2))
        apart = load(server.url, flags, 1, "--arrival-seed", 2).planned
    assert first == again != other == apart


def test_the_load_waits_for_its_starting_time():
    start = time.time_ns() + 700 * MS
    with Http1Server() as server:
        side = load(server.url, f"--rps 50 --duration 0.1 --concurrency 2 --start-at {start}")
        late = load(server.url, "--rps 50 --duration 0.1 --start-at 5")
    assert server.arrivals[0] * 1e9 >= start
    assert side.report["started_unix_ns"] == pytest.approx(start, abs=200 * MS)
    assert late.report["started_unix_ns"] > start


def test_timeouts_enter_the_latency_at_the_time_they_waited():
    with Http1Server(lambda link, number: number % 2 or link.sendall(OK)) as server:
        side = send(6, server.url, "--request-timeout 300ms")
    assert (side.completed, side.timed_out) == (3, 3)
    assert side.percentile(60) >= 300 * MS
    assert side.problems["target_timeouts"]["blame"] == "target"


def test_a_time_beyond_the_histograms_range_is_kept_at_its_top():
    with Http1Server(OK.replace(b"OK\r\n", b"OK\r\nX-Took: 50h\r\n")) as server:
        side = send(1, server.url, "--latency-response-header-name x-took")
    assert side.percentile(50, "origin") >= 3_600_000 * MS


def test_requests_in_flight_at_the_end_are_drained():
    with Http1Server(after(0.4)) as server:
        side = load(server.url, "--rps 50 --duration 0.1")
    assert (side.succeeded, side.unfinished) == (5, 0)


def test_a_server_that_never_answers_leaves_unfinished_requests_on_time():
    with Http1Server(never) as server:
        began = time.monotonic()
        side = load(server.url, "--rps 100 --duration 0.5 --timeout 0.5 --connections 3")
        assert time.monotonic() - began < 10
    assert (side.unfinished, side.unsent) == (3, 47)
    assert side.percentile(1) >= 450 * MS
    assert side.samples("scheduled_to_response") == 50


@pytest.mark.parametrize("rate", ["max", "1000"])
def test_a_server_that_always_closes_is_not_stormed(rate):
    class Closing(Http1Server):
        def serve(self, _):
            pass

    with Closing() as server:
        side = load(server.url, f"--rps {rate} --duration 0.5 --connections 2 --timeout 1")
    assert side.completed == 0
    assert 0 < len(server.connections) < 200


@pytest.mark.parametrize("flags", ["--rps 100", "--rps 100 --open-loop", "--rps max --h2"])
def test_every_connection_refused(flags):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"127.0.0.1:{closed.getsockname()[1]}"
        side = load(url, f"--duration 0.3 {flags}")
        text = run("--duration", "0.1", url).stdout
    assert (side.sent, side.figures["histograms"], side.valid) == (0, {}, True)
    # After a stall, one may find a connection that has not been refused yet.
    assert side["benchmark.pool_overflow"] <= side.unsent / 2
    assert "Connection refused" in side.problems["target_errors"]["message"]
    assert " 0.0 requests a second" in text
    assert " none" in text


def test_a_slow_target_is_a_valid_bad_result():
    with Http1Server(after(0.1)) as server:
        side = load(server.url, "--rps 100 --duration 1 --connections 2")
    assert (side.planned, side.valid) == (100, True)
    assert side.sent == len(server.requests) <= 22
    assert side.problems["target_slow"]["blame"] == "target"
    assert side.percentile(50, "blocking") > 200 * MS > 4 * side.percentile(50, "lateness")


@pytest.mark.parametrize("pending", [0, 5])
def test_open_loop_drops_and_counts_what_does_not_fit(pending):
    with Http1Server(after(0.7)) as server:
        flags = "--open-loop --rps 100 --duration 0.3 --connections 8"
        side = load(server.url, f"{flags} --max-pending-requests {pending}")
    assert side.succeeded == len(server.requests) == 8 + pending
    assert side.unsent == side["benchmark.pool_overflow"] == 22 - pending


def test_a_stall_shows_in_latency_from_the_due_time_and_is_never_overshot():
    with Http1Server(lambda link, number: after(0.8 * (number == 5))(link, number)) as server:
        side = load(server.url, "--rps 100 --duration 2 --connections 1")
    start = side.report["started_unix_ns"] / 1e9
    assert all(at >= start + n / 100 - 0.005 for n, at in enumerate(server.arrivals))
    assert 150 < side.sent == len(server.requests) <= side.planned == 200
    assert side.percentile(90, "scheduled_to_response") > 500 * MS > 3 * side.percentile(90)


@pytest.mark.parametrize("loop", [[], ["--open-loop"]])
@pytest.mark.parametrize(("pause", "code"), [(0.3, "late_tail"), (1.5, "late")])
def test_a_generator_that_is_held_up_blames_itself(loop, pause, code):
    with Http1Server() as server:
        flags = [*REPORT, *loop, "--rps", 50, "--duration", 2, "--connections", 10, server.url]
        with subprocess.Popen(command(*flags), stdout=subprocess.PIPE) as process:
            server.wait_for(2)
            process.send_signal(signal.SIGSTOP)
            time.sleep(pause)
            process.send_signal(signal.SIGCONT)
            [side] = sides(process.stdout.read())
    assert (process.returncode, side.unsent) == (0, 0)
    assert side.percentile(100, "lateness") > pause * 900 * MS
    # A busy machine can make a brief pause's run late throughout, but never the target's fault.
    assert set(side.problems) in [{code}, {"late"}]
    assert side.valid == ("late" not in side.problems)


@pytest.mark.parametrize(
    ("rate", "code", "valid"), [("5000", "cpu", False), ("max", "generator_bound", True)]
)
def test_a_generator_with_no_time_to_spare_says_so(rate, code, valid):
    # One-byte chunks cost far more to parse than to send.
    chunks = b"1\r\na\r\n" * 300_000 + b"0\r\n\r\n"
    with Http1Server(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n" + chunks) as server:
        flags = f"--rps {rate} --duration 1 --connections 32 --sequencer-idle-strategy spin"
        side = load(server.url, flags, "--prefetch-connections")
    assert (side.problems[code]["blame"], side.valid) == ("generator", valid)
    assert "target_slow" not in side.problems


def test_running_out_of_descriptors_is_the_generators_fault():
    with Http1Server() as server:
        flags = "--rps 100 --duration 0.2 --connections 50 --prefetch-connections"
        side = load(server.url, flags, prefix=["prlimit", "--nofile=20"])
    assert (side.valid, side.problems["descriptors"]["blame"]) == (False, "generator")
    assert side["benchmark.pool_connection_failure"] == 0


def test_running_out_of_ports_is_the_generators_fault():
    # Brings loopback up, then leaves a listener open in the generator itself.
    listen = (
        "import fcntl, os, socket, struct, sys;"
        "fcntl.ioctl(socket.socket().detach(), 0x8914, struct.pack('16sH22x', b'lo', 1));"
        "listener = socket.create_server(('127.0.0.1', 8000)); listener.set_inheritable(True);"
        "os.execv(sys.argv[1], sys.argv[1:])"
    )
    prefix = in_namespaces(["--net"], "echo 40000 40003 >/proc/sys/net/ipv4/ip_local_port_range")
    flags = "--rps 10 --duration 0.2 --timeout 0.2 --connections 8 --prefetch-connections"
    side = load("127.0.0.1:8000", flags, prefix=[*prefix, sys.executable, "-c", listen])
    assert (side.valid, side.problems["ports"]["blame"]) == (False, "generator")
    assert side["benchmark.pool_connection_failure"] == 0


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_prints_the_results_so_far(sent):
    with Http1Server() as server:
        flags = [*REPORT, "--rps", 100, "--no-duration", "--concurrency", "auto", server.url]
        with subprocess.Popen(command(*flags), stdout=subprocess.PIPE) as process:
            server.wait_for(20)
            tasks = [int(task.name) for task in os.scandir(f"/proc/{process.pid}/task")]
            masks = sorted(sorted(os.sched_getaffinity(task)) for task in tasks)
            process.send_signal(sent)
            [side] = sides(process.stdout.read())
    assert (process.returncode, side.report["interrupted"]) == (0, True)
    assert side.sent == len(server.requests) >= 20
    assert masks == [[cpu] for cpu in sorted(os.sched_getaffinity(0))]


@pytest.mark.parametrize(
    ("flags", "code", "sent"),
    [
        ("", 1, 3),
        ("--failure-predicate benchmark.http_5xx:2", 1, 5),
        (
            "--failure-predicate benchmark.http_4xx:0 --termination-predicate upstream_rq_total:6",
            0,
            7,
        ),
        ("--no-default-failure-predicates --termination-predicate benchmark.http_5xx:3", 0, 6),
    ],
)
def test_predicates_stop_the_run_and_results_are_still_printed(flags, code, sent):
    def answer(connection, number):
        connection.sendall(OK if number < 2 else OK.replace(b"200", b"503"))

    with Http1Server(answer) as server:
        endless = ["--rps", "max", "--connections", 1, "--no-duration"]
        result = run(*REPORT, *endless, *flags.split(), server.url)
    assert (result.returncode, sides(result.stdout)[0].sent) == (code, sent)
    assert ("failure predicate benchmark.http_5xx" in result.stderr) == bool(code)
