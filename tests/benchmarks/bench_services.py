"""Verdicts on small real services with untuned specs. Every other comparison is beside a CPU hog.

At ten comparisons of each kind for each runtime this takes many hours, so see --help.
"""

import argparse
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from support.live import compare, hog, percent
from support.runtimes import SERVICES, plant, service_repo

SLOW_EVERY = 50
SIZE_TOLERANCE = 0.25


@dataclass(frozen=True)
class Case:
    metric: str
    threshold: str
    expected: str
    knobs: dict
    change: float = 0
    """If set, the planted work is scaled until a long quiet measurement finds about this."""
    runtimes: tuple = tuple(SERVICES)
    budget: str = ""


CASES = {
    "same_p50": Case("p50", "5%", "unchanged", {}),
    "same_throughput": Case("throughput", "5%", "unchanged", {}),
    "same_p99": Case("p99", "10%", "unchanged", {}),
    "slower_p50": Case("p50", "5%", "regressed", {}, change=0.1),
    "lower_throughput": Case("throughput", "5%", "regressed", {}, change=-0.1),
    "double_p99": Case("p99", "10%", "regressed", {"SLOW_EVERY": SLOW_EVERY}),
    "leak": Case("memory_growth", "25%", "regressed", {"LEAK_BYTES": 1000}),
    "cache": Case("memory_growth", "25%", "unchanged", {"CACHE_ENTRIES": 20_000}),
    "one_percent": Case("p50", "0.5%", "regressed", {}, 0.01, ("nginx", "go"), budget="60s"),
}


def repo_for(folder, service, case, threshold):
    path = Path(tempfile.mkdtemp(dir=folder), "repo")
    return service_repo(path, service, {case.metric: threshold}, case.metric == "throughput")


def quiet_measurement(folder, service, case, knobs, expected, budget):
    """A threshold at the expected size keeps the comparison going, for a sharp estimate."""
    repo = repo_for(folder, service, case, f"{abs(expected):%}")
    plant(repo, service, **knobs)
    return compare(repo, "HEAD~", "HEAD", "--budget", budget)["metrics"][0]


def planted_work(folder, service, case, budget):
    """The knobs, and the change that a long quiet measurement finds with them."""
    if case.metric == "p99":
        # The slow requests are the tail, so they must take twice what base's slowest take.
        repo = repo_for(folder, service, case, case.threshold)
        _, measured = repo.tailwatch_json("measure", "--trials", 1, timeout=900)
        values = {each["metric"]: each["value"] for each in measured["metrics"]}
        times = max(2, round(2 * values["p99"] / values["p50"]))
        return case.knobs | {"SLOW_TIMES": times}, None
    records = round(service.records * (1 + 1.25 * abs(case.change)))
    for _ in range(2):
        knobs = {"RECORDS": records}
        found = quiet_measurement(folder, service, case, knobs, case.change, budget)["change"]
        if abs(found / case.change - 1) < 0.2:
            break
        records = service.records + round((records - service.records) * case.change / found)
    return knobs, found


def is_right(metric, case, truth):
    if metric["verdict"] != case.expected:
        return False
    return truth is None or bool(case.budget) or abs(metric["change"] / truth - 1) <= SIZE_TOLERANCE


def run_case(folder, service, case, repeats, budget):
    knobs, truth = case.knobs, None
    if case.expected == "regressed" and case.metric != "memory_growth":
        knobs, truth = planted_work(folder, service, case, budget)
    repo = repo_for(folder, service, case, case.threshold)
    plant(repo, service, **knobs)
    options = ["--budget", case.budget] if case.budget else []
    results = []
    for number in range(repeats):
        with hog(number % 2 == 0):
            results.append(compare(repo, "HEAD~", "HEAD", *options))
    metrics = [each["metrics"][0] for each in results]
    right = sum(is_right(metric, case, truth) for metric in metrics)
    others = [metric["verdict"] for metric in metrics if metric["verdict"] != case.expected]
    if case.metric == "memory_growth":
        sizes = [f"{metric['head']:.0f} B" for metric in metrics]
    else:
        sizes = [percent(metric["change"]) for metric in metrics]
    scenarios = [each["scenarios"][0] for each in results]
    return (
        f"{right} of {repeats}",
        ", ".join(others),
        "" if truth is None else percent(truth),
        " ".join(sizes),
        f"{median(each['seconds'] for each in scenarios):.1f}",
        f"{max(each['seconds'] for each in scenarios):.1f}",
        str(sum(each["pairing"] == "sequential" for each in scenarios)),
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runtimes", nargs="+", choices=SERVICES, default=list(SERVICES))
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--repeats", type=int, default=10)
    parser.add_argument("--reference", default="120s", help="the quiet measurement's budget")
    options = parser.parse_args()
    began = time.monotonic()
    print("| Runtime | Case | Right | Other verdicts | Quiet size | Sizes |", end=" ")
    print("Median s | Longest s | In whole trials |\n" + "|---" * 9 + "|")
    for service in map(SERVICES.get, options.runtimes):
        for name, case in ((name, CASES[name]) for name in options.cases):
            if service.name in case.runtimes and case.knobs.keys() <= service.knobs:
                with tempfile.TemporaryDirectory(prefix="tailwatch-bench-") as folder:
                    cells = run_case(folder, service, case, options.repeats, options.reference)
                print(f"| {service.name} | {name} | {' | '.join(cells)} |", flush=True)
    print(f"\nIt took {(time.monotonic() - began) / 60:.0f} minutes.")


if __name__ == "__main__":
    main()
