"""What live figures cost a trial that is long enough to be watched, and what a scrape costs."""

import argparse
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import httpx

from support import services
from support.benches import bench_with, source_in, spec_with, this_machine
from support.cluster import Machine, shared_settings
from tailwatch_workers.measuring.rounds.pairing import PairingChoice

SCENARIO = {"load": {"rps": 10_000, "connections": 16}, "warmup": "100ms", "duration": "5200ms"}
METRICS = ("p50", "p99", "p999", "cpu_per_request")


def trials(folder, pairs):
    """In random order. The figures are dropped, as Redis is the worker's business, not a host's."""
    source = source_in(folder / "repo", spec_with(SCENARIO))
    scenario, shown = source.spec.scenarios["steady"], []
    measured = {"unwatched": [], "watched": []}
    with this_machine(folder) as hosts:
        benches = {
            "unwatched": bench_with(hosts, source, report=lambda _: None),
            "watched": bench_with(
                hosts, source, report=lambda _: None, live=lambda *told: shown.append(told)
            ),
        }
        for _ in range(pairs):
            for name in random.sample(list(benches), 2):
                (each,) = benches[name].rounds("steady", scenario, PairingChoice("sequential"))
                measured[name].append(each.trials["head"].metrics)
    assert len(shown) > pairs, "No figures came while a trial ran."
    print(f"{pairs} trials each of 5.2 s at 10,000 requests a second. µs: median (least to most)")
    for metric in METRICS:
        cells = []
        for name, each in measured.items():
            values = [metrics[metric] / 1e3 for metrics in each]
            spread = f"{statistics.median(values):.1f} ({min(values):.1f} to {max(values):.1f})"
            cells.append(f"{name} {spread:32}")
        print(f"{metric:16}", *cells)


def scrapes(folder, results):
    with services.postgres() as database_url, services.redis() as redis_url:
        settings = shared_settings(folder, database_url, redis_url)
        settings |= {"TAILWATCH_METRICS_TOKEN": "bench" * 8}
        settings |= {"PYTHONPATH": str(Path(__file__).resolve().parents[1])}
        machine = Machine(folder / "home", settings)
        try:
            machine.manage("migrate", "-v0")
            fill = [sys.executable, "-m", "support.many_results", "fill", str(results)]
            subprocess.run(fill, env=machine.env, check=True)
            machine.start("web")
            machine.wait_until_ready()
            headers = {"Authorization": f"Bearer {settings['TAILWATCH_METRICS_TOKEN']}"}
            times = []
            with httpx.Client(headers=headers, trust_env=False, timeout=60) as client:
                for _ in range(20):
                    began = time.perf_counter()
                    text = client.get(f"{machine.url}/metrics").raise_for_status().text
                    times.append(1e3 * (time.perf_counter() - began))
        finally:
            machine.stop()
    series = text.count("\ntailwatch_result{")
    print(f"A scrape of {series} series over {results:,} results: the first {times[0]:.0f} ms,")
    print(f"then a median of {statistics.median(times[1:]):.0f} ms")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pairs", type=int, default=5)
    parser.add_argument("--results", type=int, default=200_000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="tailwatch-bench-") as scratch:
        if options.pairs:
            trials(Path(scratch), options.pairs)
        if options.results:
            scrapes(Path(scratch), options.results)
