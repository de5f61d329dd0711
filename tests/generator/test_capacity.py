"""The search for the highest rate that meets a limit. Its logic has simulated tests in Rust."""

import signal
import subprocess

import pytest

from support.generator import MS, command, load, run, sides
from support.scripted import OK, Http1Server
from support.upstream import Upstream
from support.witness import closed_port

UNAVAILABLE = b"HTTP/1.1 503 No\r\nContent-Length: 0\r\n\r\n"
LOOSE = "--capacity p99<5s,errors<20%"


def outcomes(side):
    return [(step["rps"], step["met"]) for step in side.figures["capacity"]["steps"]]


def test_a_server_of_known_capacity_is_measured():
    # Four connections that each take 40 ms carry 100 requests a second, and never more.
    with Upstream("--delay", "40ms", "--spin", "0") as server:
        flags = "--capacity errors<10% --rps 70 --connections 4 --duration 400ms --capacity-steps 8"
        side = load(server.url, flags)
    capacity = side.figures["capacity"]
    assert 35 <= capacity["rps"] <= 160
    assert side.planned == pytest.approx(0.4 * capacity["rps"], abs=1) and side.valid
    for step in capacity["steps"]:
        assert step["achieved"] <= 140 and step["met"] == (step["error_rate"] < 0.1)
        assert step["p99_ns"] >= step["p50_ns"] > 39 * MS


def test_one_bad_step_does_not_end_the_climb():
    def answer(connection, number):
        connection.sendall(UNAVAILABLE if number < 5 else OK)

    with Http1Server(answer) as server:
        flags = f"{LOOSE} --rps 100 --capacity-max 200 --duration 100ms --output-format tailwatch"
        result = run(*flags.split(), server.url)
    [side] = sides(result.stdout)
    assert outcomes(side)[0] == (100, False)
    assert side.figures["capacity"]["rps"] == 200
    assert side.figures["capacity"]["limited_by"] == "ceiling"


def test_rates_are_totals_and_the_server_gets_every_step():
    with Upstream() as server:
        flags = f"{LOOSE} --rps 50 --concurrency 2 --duration 200ms --capacity-steps 3"
        side = load(server.url, flags)
        served = server.stop()["requests"]
    capacity = side.figures["capacity"]
    assert outcomes(side) == [(100, True), (200, True), (400, True)]
    assert (capacity["rps"], capacity["limited_by"], side.planned) == (400, "steps", 80)
    assert served == round(sum(0.2 * step["achieved"] for step in capacity["steps"]))


def test_a_latency_that_no_rate_meets_gives_zero_and_a_curve():
    with Upstream("--delay", "20ms", "--spin", "0") as server:
        result = run("--capacity", "p50<10ms", "--rps", 200, "--duration", "100ms", server.url)
    assert "no rate that was tried met p50<10ms,errors<1%. The target set" in result.stdout
    curve = [line.split()[0] for line in result.stdout.splitlines() if line.endswith("missed")]
    assert curve == ["100.0", "100.0", "200.0"]


def test_a_target_that_is_down_meets_no_latency_limit():
    with closed_port() as address:
        side = load(address, "--capacity p99<1s --rps 100 --duration 100ms")
    assert (side.figures["capacity"]["rps"], side.figures["capacity"]["limited_by"]) == (
        0,
        "target",
    )


def test_it_says_when_the_generator_gave_out_first():
    # At 100 ms each, 40 descriptors carry under 400 requests a second.
    with Upstream("--delay", "100ms", "--spin", "0") as server:
        flags = "--capacity errors<1% --rps 200 --duration 150ms --connections 1000"
        flags += " --capacity-steps 100"
        side = load(server.url, flags, prefix=["prlimit", "--nofile=40"])
    assert side.figures["capacity"]["limited_by"] == "generator"
    assert "generator_bound" in side.problems


def test_the_capacity_for_handshakes_can_be_sought():
    with Upstream("--tls") as server:
        side = load(server.url, f"{LOOSE} --handshakes --rps 50 --capacity-max 100 --duration 0.1")
    assert side.figures["capacity"]["rps"] == 100 and side["ssl.handshake"] == 10


def test_a_replay_must_last_for_the_whole_step(tmp_path):
    (tmp_path / "calls.jsonl").write_text('{"path": "/a"}\n{"path": "/b"}\n')
    flags = f"{LOOSE} --rps 50 --capacity-max 100 --duration 200ms"
    flags += f" --replay {tmp_path}/calls.jsonl --replay-untimed"
    with Upstream() as server:
        side = load(server.url, f"{flags} --replay-loop")
        short = run(*flags.split(), "--duration", 30, server.url)
    assert (side.figures["capacity"]["rps"], side.planned) == (100, 20)
    assert short.returncode == 1 and "--replay-loop" in short.stderr


def test_a_signal_keeps_the_steps_that_were_whole():
    flags = f"{LOOSE} --rps 10 --duration 500ms --output-format tailwatch".split()
    with (
        Http1Server() as server,
        subprocess.Popen(command(*flags, server.url), stdout=subprocess.PIPE) as process,
    ):
        try:
            server.wait_for(6)
        finally:
            process.send_signal(signal.SIGTERM)
        [side] = sides(process.communicate(timeout=30)[0])
    assert side.report["interrupted"] and side.figures["capacity"]["limited_by"] == "steps"
    assert outcomes(side)[0] == (10, True)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--capacity p99<2", "needs a unit"),
        ("--capacity speed<2ms", '"speed"'),
        ("--capacity p99<2ms --rps max", "starts at --rps"),
        ("--capacity p99<2ms --stage 1s:5", "--stage"),
        ("--capacity-max 5", "--capacity"),
    ],
)
def test_what_cannot_be_done_is_refused(flags, cause):
    with closed_port() as address:
        result = run(*flags.split(), address)
    assert (result.returncode, result.stdout) == (1, "") and cause in result.stderr
