"""The test server's requests per CPU-second beside nginx and h2o, and the error of its delay."""

import os
import random
import socket
import statistics
import tempfile
import time
from contextlib import ExitStack, suppress
from pathlib import Path

from support.upstream import (
    Upstream,
    cpu_seconds,
    free_port,
    h2load,
    listening,
    nginx_command,
    program,
)

ROUNDS = 5
DELAY_SAMPLES = 1000
DELAYS_US = (20, 150, 1000, 5000)
CPUS = sorted(os.sched_getaffinity(0))
ON_SERVER_CPU = ["taskset", "-c", str(CPUS[-1])]
# Each one's protocol, and h2load's flags.
WORKLOADS = {
    "HTTP/1.1, 32 connections": ("http1", "--h1 -c 32 -n 50000"),
    "HTTP/2, 32 connections x 1 stream": ("http2", "-c 32 -m 1 -n 50000"),
    "HTTP/2, 4 connections x 32 streams": ("http2", "-c 4 -m 32 -n 200000"),
}


def start_servers(stack, folder):
    """Each server's process and URLs. All answer with 10 bytes from memory, on one thread."""
    ours = stack.enter_context(Upstream(prefix=ON_SERVER_CPU))
    servers = {"test server": (ours.process, {"http1": ours.url, "http2": ours.url})}

    http1, http2 = free_port(), free_port()
    site = f"listen 127.0.0.1:{http1}; listen 127.0.0.1:{http2} http2; return 200 aaaaaaaaaa;"
    command = ON_SERVER_CPU + nginx_command(folder, f"server {{ {site} }}")
    urls = {"http1": f"http://127.0.0.1:{http1}/", "http2": f"http://127.0.0.1:{http2}/"}
    servers["nginx"] = (stack.enter_context(listening(command, http1)), urls)

    # h2o has no fixed reply without mruby, so it serves a file from the page cache.
    port = free_port()
    folder.chmod(0o755)
    (folder / "body.txt").write_text("a" * 10)
    (folder / "h2o.conf").write_text(
        f"listen: {{host: 127.0.0.1, port: {port}}}\nnum-threads: 1\nerror-log: /dev/null\n"
        f"hosts: {{default: {{paths: {{/: {{file.dir: {folder}}}}}}}}}\n"
    )
    command = [*ON_SERVER_CPU, program("h2o"), "-c", folder / "h2o.conf"]
    urls = dict.fromkeys(urls, f"http://127.0.0.1:{port}/body.txt")
    servers["h2o"] = (stack.enter_context(listening(command, port)), urls)
    return servers


def compare_efficiency():
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        servers = start_servers(stack, Path(folder))
        print(f"Requests per CPU-second of the server, median of {ROUNDS} interleaved rounds")
        print(f"{'':36}" + "".join(f"{name:>13}" for name in servers) + "  to the best peer")
        for title, (protocol, flags) in WORKLOADS.items():
            rates = {name: [] for name in servers}
            for _ in range(ROUNDS):
                for name, (process, urls) in random.sample(list(servers.items()), len(servers)):
                    before = cpu_seconds(process)
                    requests, body_bytes = h2load(*flags.split(), urls[protocol])
                    assert body_bytes == 10 * requests
                    rates[name].append(requests / (cpu_seconds(process) - before))
            ours, *peers = medians = [statistics.median(rate) for rate in rates.values()]
            cells = "".join(f"{median:13,.0f}" for median in medians)
            print(f"{title:36}{cells}{ours / max(peers):17.2f}x")


def round_trip_us(client, delay_us):
    request = f"GET / HTTP/1.1\r\nx-test-delay: {delay_us}us\r\n\r\n".encode()
    start = time.perf_counter_ns()
    client.send(request)
    while (elapsed := time.perf_counter_ns() - start) < 5e9:
        with suppress(BlockingIOError):
            assert client.recv(4096).startswith(b"HTTP/1.1 200")
            return elapsed / 1000
    raise TimeoutError


def measure_delay_error():
    print("\nA spinning client's round trip, less the delay and the median trip without one (µs)")
    print(f"{'spin':>8}{'delay':>8}{'p50':>8}{'p90':>8}{'p99':>8}{'server CPU':>12}")
    for spin in ("100us", "0"):
        with Upstream("--spin", spin, prefix=ON_SERVER_CPU) as server, server.connect() as client:
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            client.setblocking(False)
            for delay in DELAYS_US:
                before = cpu_seconds(server.process)
                pairs = [
                    (round_trip_us(client, 0), round_trip_us(client, delay))
                    for _ in range(DELAY_SAMPLES)
                ]
                cpu_us = (cpu_seconds(server.process) - before) / DELAY_SAMPLES * 1e6
                floor = statistics.median(plain for plain, _ in pairs)
                errors = statistics.quantiles([trip - floor - delay for _, trip in pairs], n=100)
                cells = "".join(f"{errors[percentile - 1]:8.1f}" for percentile in (50, 90, 99))
                print(f"{spin:>8}{delay:8}{cells}{cpu_us:12.0f}")


if __name__ == "__main__":
    os.sched_setaffinity(0, CPUS[:1])
    compare_efficiency()
    measure_delay_error()
