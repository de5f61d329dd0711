"""How long the agent's operations take, from writing the request to reading the reply."""

import json
import os
import statistics
import subprocess
import tempfile
import time
from collections import defaultdict
from pathlib import Path

from support.upstream import cpu_seconds
from tailwatch.core.resources import binary

ROUNDS = 300
SPAWN = {
    "name": "target",
    "argv": ["sh", "-c", "sleep 60 & sleep 60 & wait"],
    "cwd": ".",
    "env": {"PATH": os.environ["PATH"]},
    "deadline_ms": 60_000,
    "stdout": "target.log",
}


def measure(agent):
    timings = defaultdict(list)

    def call(op, **fields):
        start, cpu_start = time.perf_counter(), cpu_seconds(agent)
        agent.stdin.write(json.dumps({"id": 1, "op": op, **fields}).encode() + b"\n")
        agent.stdin.flush()
        reply = agent.stdout.readline()
        timings[op].append((time.perf_counter() - start, cpu_seconds(agent) - cpu_start))
        return json.loads(reply)["ok"]

    call("hello", protocol=1, epoch=1)
    del timings["hello"]
    for _ in range(ROUNDS):
        call("spawn", **SPAWN)
        time.sleep(0.02)
        call("sample", names=["target"])
        call("host_sample")
        assert call("stop", name="target", grace_ms=5000)["signal"] == 15
    return timings


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        command = [binary("tailwatch-agent"), "serve", "--dir", folder]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
            results = measure(process)
    has_children_files = Path("/proc/thread-self/children").exists()
    processes = sum(entry.name.isdigit() for entry in Path("/proc").iterdir())
    print(f"A tree of 3 processes among {processes}; children files: {has_children_files}")
    print(f"{'µs':14}{'p50':>8}{'p90':>8}{'CPU, mean':>12}")
    for name, values in results.items():
        deciles = statistics.quantiles([wall * 1e6 for wall, _ in values], n=10)
        cpu = statistics.mean(cpu * 1e6 for _, cpu in values)
        print(f"{name:14}{deciles[4]:8.0f}{deciles[8]:8.0f}{cpu:12.0f}")
