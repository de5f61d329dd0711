"""What confinement costs a measurement: one server, confined and not, under one sliced load.

The second unconfined server shows what the machine's noise alone gives. The argument is the number
of rounds.
"""

import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path
from unittest.mock import patch

import numpy as np

from support.benches import TEST_SERVER, confined_machine, this_machine
from support.live import table
from tailwatch.core import resources
from tailwatch.core.quantities import MINUTE, SECOND
from tailwatch.core.results.histogram import Histogram
from tailwatch.core.stats.intervals import shift_interval
from tailwatch_workers.hosts.host import Host

# Landlock's version in Linux 6.8, where a seccomp filter sees every system call too.
OLD_LANDLOCK = 4
LOAD = [
    "--rps=20000",
    "--connections=16",
    "--duration=300ms",
    "--slice=10ms",
    "--output-format=tailwatch",
]


@contextmanager
def as_on_an_old_kernel(folder):
    call = Host._call

    def limited(host, op, /, *arguments, **fields):
        extra = {"max_landlock": OLD_LANDLOCK} if op == "confine" else {}
        return call(host, op, *arguments, **fields | extra)

    with patch.object(Host, "_call", limited), confined_machine(folder) as hosts:
        yield hosts


MACHINES = {
    "unconfined again": this_machine,
    "confined": confined_machine,
    "confined, with the seccomp filter": as_on_an_old_kernel,
}


@contextmanager
def serving(host, cpu):
    port = host.free_port()
    with host.stopping("server"):
        argv = [TEST_SERVER, f"--listen=127.0.0.1:{port}"]
        host.spawn("server", argv, cpus=[cpu], deadline_ns=MINUTE)
        assert host.ready("server", "127.0.0.1", port, None, 10 * SECOND).state == "ready"
        yield f"http://127.0.0.1:{port}/"


def cpu_ns(host):
    return host.sample_at(["server"])().processes["server"].cpu_ns


def log_ratios(plain, other):
    """Of `other` to `plain`, for the median latency and for the CPU time of a request."""
    cpus, sides = sorted(os.sched_getaffinity(0)), random.sample([plain, other], 2)
    with serving(sides[0], cpus[-1]) as first, serving(sides[1], cpus[-1]) as second:
        before = [cpu_ns(host) for host in sides]
        load = [resources.binary("tailwatch-load"), first, f"--versus={second}", *LOAD]
        printed = subprocess.check_output(["taskset", "-c", str(cpus[0]), *load])
        used = [cpu_ns(host) - start for host, start in zip(sides, before, strict=True)]
    figures = {
        host: (latency_of(side), spent / side["counts"]["completed"])
        for host, side, spent in zip(sides, json.loads(printed)["sides"], used, strict=True)
    }
    return np.log(np.divide(figures[other], figures[plain]))


def latency_of(side):
    return Histogram.merge([side["histograms"]["request_to_response"]]).value_at(0.5)


def shown(ratios):
    interval = shift_interval(ratios, 0.05)
    low, high = (np.expm1(each) for each in (interval.low, interval.high))
    return f"{np.expm1(statistics.median(ratios)):+.2%} ({low:+.2%} to {high:+.2%})"


def main(rounds=40):
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        plain = stack.enter_context(this_machine(Path(folder, "plain"))).target
        others, connecting = {}, {}
        for number, (name, machine) in enumerate(MACHINES.items()):
            began = time.perf_counter()
            others[name] = stack.enter_context(machine(Path(folder, str(number)))).target
            connecting[name] = f"{(time.perf_counter() - began) * 1000:.0f} ms"
        ratios = {name: [] for name in others}
        with plain.reserved(lambda: None):
            for _ in range(int(rounds)):
                for name, other in others.items():
                    ratios[name].append(log_ratios(plain, other))
    print(others["confined"].confinement)
    print(f"Against an unconfined server, over {rounds} rounds, with 95% intervals. Bar: under 1%.")
    table(
        ("Server", "p50", "CPU per request", "Connecting"),
        *((name, *map(shown, np.transpose(ratios[name])), connecting[name]) for name in others),
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
