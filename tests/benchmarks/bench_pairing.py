"""Planted changes of different kinds: what `pairing: auto` says, and each pairing's size."""

import sys

from support.live import WORK, compare, percent, planted_repo, table

TAIL = {"duration": "600ms"}
# What is planted, the metric that should show it, base's knobs, head's, and the scenario.
KINDS = [
    ("10% more CPU work", "p50", {}, {"WORK": int(WORK * 1.1)}, {}),
    ("A wait of 20 µs", "p50", {}, {"WAIT_US": 20}, {}),
    ("A 10 ms stall in 1 of 500 requests", "p99", {}, {"STALL_MS": 10}, TAIL),
    ("A thread using 10% of the core", "p99", {}, {"BACKGROUND_PERCENT": 10}, TAIL),
    ("Working set 256 KB to 4 MB", "p50", {"WORKING_SET_KB": 256}, {"WORKING_SET_KB": 4096}, {}),
    ("Collapse near saturation", "p50", {"AFTER_REPLY_US": 380}, {"AFTER_REPLY_US": 470}, {}),
    ("A leak of 1 KB a request", "rss", {}, {"LEAK_BYTES": 1000}, {}),
]


def size(result):
    metric = result["metrics"][0]
    return f"{percent(metric['change'])} ({percent(metric['low'])} to {percent(metric['high'])})"


def main(only=""):
    rows = [("Planted", "Metric", "auto says", "auto chose", "Sliced", "Whole trials")]
    for name, metric, before, after, scenario in KINDS:
        if only not in name:
            continue
        with planted_repo(watch={metric: "3%"}, budget="30s", **scenario) as repo:
            base, head = repo.plant("Before", **before), repo.plant("After", **after)
            auto = compare(repo, base, head)
            chosen = auto["scenarios"][0]["pairing"]
            other = "sliced" if chosen == "sequential" else "sequential"
            results = {
                chosen: auto,
                other: compare(repo, base, head, "--pairing", other, "--budget", "12s"),
            }
        sizes = (size(results["sliced"]), size(results["sequential"]))
        rows.append((name, metric, auto["verdict"], chosen, *sizes))
    table(*rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
