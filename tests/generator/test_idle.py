"""Connections that are opened and held, alone or beside another load."""

import re
import signal
import socket
import subprocess
import sys
import time
from collections import Counter
from contextlib import contextmanager

import pytest
from hdrh.histogram import HdrHistogram

from support.generator import command, in_namespaces, load, run, sides
from support.idle_memory import peak_memory
from support.witness import closed_port, eventually, witness

# For each connection it touches 1 MiB and maps 2 MiB more, in a child process.
HOARDER = """
import mmap, os, socket, sys
listener = socket.create_server(("127.0.0.1", 0))
if child := os.fork():
    sys.stdin.read()
    os.kill(child, 9)
    sys.exit(os.wait() and 0)
print(listener.getsockname()[1], flush=True)
held = []
while True:
    held.append((listener.accept(), b"x" * 2**20, mmap.mmap(-1, 2**21)))
"""


@contextmanager
def holding(url, flags):
    """Runs for the length of the block. Yields the process, which then gains its `side`."""
    flags = f"--no-duration --output-format tailwatch {flags}"
    with subprocess.Popen(command(*flags.split(), url), stdout=subprocess.PIPE) as process:
        try:
            yield process
        finally:
            process.send_signal(signal.SIGTERM)
        [process.side] = sides(process.communicate(timeout=30)[0])
    assert process.returncode == 0


def until_opened(count, url, flags):
    stop = f"--termination-predicate upstream_cx_total:{count - 1}"
    return load(url, f"--rps 0 --duration 50 {stop} {flags}")


@pytest.mark.parametrize("scheme", ["plain", "tls"])
def test_the_server_sees_them_all_held_at_once(tmp_path, scheme):
    flags = "--rps 0 --idle-connections 50 --concurrency 2 --idle-linger 1"
    flags += " --source-address 127.0.0.2 --source-address 127.0.0.3"
    flags += " --termination-predicate upstream_cx_total:49"
    with witness(tmp_path) as server:
        arguments = command(*f"{flags} --duration 50 --output-format tailwatch".split())
        with subprocess.Popen(
            [*arguments, getattr(server, scheme)], stdout=subprocess.PIPE
        ) as ours:
            eventually(lambda: server.open_connections() == 100)
            [side] = sides(ours.communicate(timeout=55)[0])
        assert Counter(seen.source for seen in server.seen()) == {"127.0.0.2": 50, "127.0.0.3": 50}
    idle = side.figures["idle"]
    assert HdrHistogram.decode(idle.pop("connect")).get_total_count() == 100
    assert idle["wanted"] == idle["opened"] == idle["held"] == 100
    assert idle["reopened"] == idle["timed_out"] == idle["failed"] == 0
    assert side["ssl.handshake"] == (100 if scheme == "tls" else 0)
    assert (side.planned, side.problems) == (0, {})


def test_they_are_opened_at_the_pace_asked_for(tmp_path):
    with witness(tmp_path) as server:
        side = load(server.plain, "--rps 0 --idle-connections 500 --idle-rate 100 --duration 0.5")
    assert 0 < side.figures["idle"]["held"] <= 60
    assert "--idle-rate" in side.problems["idle_short"]["message"] and side.valid


@pytest.mark.parametrize("scheme", ["plain", "tls"])
def test_those_that_the_server_closes_are_reopened(tmp_path, scheme):
    with witness(tmp_path, patience="200ms") as server:
        idle = until_opened(30, getattr(server, scheme), "--idle-connections 10").figures["idle"]
    assert idle["opened"] >= 30 and idle["held"] <= 10
    assert idle["reopened"] >= idle["opened"] - 10


@pytest.mark.parametrize("active", ["--connections 1", "--connections 1 --handshakes"])
def test_they_are_held_beside_another_load(tmp_path, active):
    with witness(tmp_path) as server:
        with holding(server.tls, f"--idle-connections 20 --rps 50 {active}") as process:
            eventually(lambda: server.open_connections() >= 20)
            before = server.log.read_text().count("seen")
            eventually(lambda: server.log.read_text().count("seen") >= before + 15)
        side = process.side
        assert len(server.seen()) == side.succeeded + 20
    assert side.succeeded >= 15 and side.figures["idle"]["held"] == 20


def test_the_memory_of_the_target_and_its_children_is_shared_out():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", HOARDER], **pipes) as server:
        url = f"127.0.0.1:{int(server.stdout.readline())}"
        flags = f"--rps 0 --idle-connections 20 --duration 1.5 --target-pid {server.pid}"
        idle = load(url, flags).figures["idle"]
    assert idle["rss_per_connection"] == pytest.approx(2**20, rel=0.2)
    assert idle["vsz_per_connection"] == pytest.approx(3 * 2**20, rel=0.2)


@pytest.mark.parametrize(("scheme", "count", "bar"), [("plain", 2000, 2e3), ("tls", 400, 16e3)])
def test_each_takes_little_of_our_memory(tmp_path, scheme, count, bar):
    with witness(tmp_path) as server:
        few, many = (peak_memory(command(getattr(server, scheme)), n) for n in (10, 10 + count))
    assert (many - few) / count < bar


def test_handshakes_that_get_no_answer_time_out():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"https://127.0.0.1:{listener.getsockname()[1]}/"
        stop = "--termination-predicate upstream_cx_connect_timeout:2"
        side = load(url, f"--rps 0 --idle-connections 3 --timeout 100ms --duration 50 {stop}")
    assert side.figures["idle"]["timed_out"] >= 3 and side.figures["idle"]["opened"] == 0
    assert side.problems["idle_short"]["blame"] == "target"


def test_a_closed_port_fails_the_run_without_lingering():
    began = time.monotonic()
    flags = "--rps 0 --idle-connections 5 --duration 40 --idle-linger 40 --output-format tailwatch"
    with closed_port() as address:
        result = run(*flags.split(), address)
    assert result.returncode == 1 and time.monotonic() - began < 30
    assert sides(result.stdout)[0].figures["idle"]["failed"] > 0


def test_too_few_descriptors_are_refused_before_connecting():
    flags = ["--rps", 0, "--idle-connections", 200, "--concurrency", 2]
    with closed_port() as address:
        result = run(*flags, address, prefix=["prlimit", "--nofile=100:300"])
    assert (result.returncode, result.stdout) == (1, "")
    assert re.search(r"400 idle connections need \d+ file desc.* limit is 300", result.stderr)


def test_too_few_ports_are_refused_before_connecting():
    narrow = "echo 40000 40099 > /proc/sys/net/ipv4/ip_local_port_range"
    prefix = in_namespaces(["--net"], narrow)
    result = run("--rps", 0, "--idle-connections", 101, "127.0.0.1:1", prefix=prefix)
    assert result.returncode == 1 and "--source-address" in result.stderr


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--rps 0", "above zero"),
        ("--idle-connections 1 --rps 0 --expect-status 200", "--expect-status"),
        ("--idle-rate 5", "--idle-connections"),
        ("--idle-connections 1 --idle-rate max", "connections a second"),
        ("--idle-connections 1 --rps 0 --open-loop", "--open-loop"),
        ("--idle-connections 1 --target-pid 99999999", "no process"),
    ],
)
def test_what_cannot_be_done_is_refused(flags, cause):
    with closed_port() as address:
        result = run(*flags.split(), address)
    assert (result.returncode, result.stdout) == (1, "") and cause in result.stderr
