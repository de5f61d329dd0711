"""`--control` changes the rate of a running load, reports each second, and stops it."""

import json
import subprocess
import threading
from contextlib import contextmanager

from support.generator import command, sides
from support.scripted import Http1Server


@contextmanager
def controlled(url, flags):
    arguments = command(*f"--control --output-format tailwatch {flags}".split(), url)
    pipe = subprocess.PIPE
    with subprocess.Popen(
        arguments, stdin=pipe, stdout=pipe, stderr=pipe, text=True, bufsize=1
    ) as process:
        # Ends any read that a test is stuck in.
        watchdog = threading.Timer(60, process.kill)
        watchdog.start()
        try:
            yield process
        finally:
            watchdog.cancel()
            process.kill()


def finish(process):
    """Returns the sides, and the lines of progress that had not been read."""
    process.stdin.close()
    output, lines = process.stdout.read(), [json.loads(line) for line in process.stderr]
    assert process.wait(timeout=30) == 0
    return sides(output), lines


def test_the_rate_changes_and_each_second_is_reported():
    with (
        Http1Server() as server,
        controlled(server.url, "--rps 0 --no-duration --concurrency 2") as process,
    ):
        quiet = json.loads(process.stderr.readline())
        assert quiet == {"second": 0, "completed": 0, "errors": 0, "p50_ns": None, "p99_ns": None}
        assert not server.requests
        process.stdin.write('{"rps": 100}\n')
        server.wait_for(100)
        [side], lines = finish(process)
    assert side.report["interrupted"]
    assert [quiet, *lines] == side.figures["seconds"]
    assert sum(line["completed"] for line in lines) == side.completed >= 100
    assert side.planned <= 200 * (side.figures["duration_ns"] / 1e9 - 1) + 2


def test_both_sides_change_at_the_same_point():
    with Http1Server() as one, Http1Server() as other:
        flags = f"--rps 1 --no-duration --versus {other.url} --slice 20ms"
        with controlled(one.url, flags) as process:
            process.stdin.write('{"rps": 300}\n')
            one.wait_for(40)
            process.stdin.write('{"rps": 0}\n')
            # A second with nothing in it shows that the change is behind both sides.
            while (line := json.loads(process.stderr.readline()))["completed"]:
                assert line["side"] in (0, 1)
            (first, second), _ = finish(process)
    assert first.planned == second.planned >= 40


def test_a_bad_line_is_answered_and_the_load_goes_on():
    lines = {
        "faster": "bad control line",
        '{"rps": -1}': "from 0 to 10000000",
        " " * 9000 + "1": "4 KiB",
    }
    with Http1Server() as server, controlled(server.url, "--rps 50 --no-duration") as process:
        for line, cause in lines.items():
            process.stdin.write(line + "\n")
            while "error" not in (answer := json.loads(process.stderr.readline())):
                pass
            assert cause in answer["error"]
        server.wait_for(len(server.requests) + 3)
        assert not any("error" in line for line in finish(process)[1])


def test_a_run_ends_on_time_with_its_input_still_open():
    with Http1Server() as server, controlled(server.url, "--rps 10 --duration 0.3") as process:
        assert process.wait(timeout=30) == 0
        [side] = sides(process.stdout.read())
    assert side.planned == 3 and not side.report["interrupted"]
