"""How often growth is flagged: in simulated sweeps, and then on a compiled server.

The arguments are the number of simulated sweeps of each kind, and of real ones.
"""

import random
import statistics
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from support.live import table
from support.sweeps import cluster_repo
from tailwatch.core.stats.compare import judge
from tailwatch.core.stats.growth import growth_exponent
from tailwatch.core.verdict import Rule

SIZES = (100, 1000, 10_000)
RULE = Rule(0.4, in_points=True)
MAX_ROUNDS = 30
NOISE = 0.1
CHANGES = {
    "linear to quadratic": (lambda n: 5 + n / 100, lambda n: 5 + (n / 100) ** 2),
    "a quadratic term is added": (lambda n: 5 + n / 100, lambda n: 5 + n / 100 + (n / 300) ** 2),
    "flat to linear": (lambda n: 5, lambda n: 5 + n / 100),
    "linear, unchanged": (lambda n: 5 + n / 100, lambda n: 5 + n / 100),
    "linear, three times as steep": (lambda n: 5 + n / 100, lambda n: 5 + 3 * n / 100),
    "linear, less its fixed part": (lambda n: 20 + n / 100, lambda n: n / 100),
    "flat, unchanged": (lambda n: 5, lambda n: 5),
}
PLANTED = {"quadratic": {"SCANS_FOR_REPEATS": 1}, "linear, three times": {"CLUSTER_WORK": 7500}}


def simulated(costs, noise):
    sides = ([], [])
    for _ in range(MAX_ROUNDS):
        for side, cost in zip(sides, costs, strict=True):
            values = tuple(cost(size) * noise.lognormvariate(0, NOISE) for size in SIZES)
            side.append(growth_exponent(SIZES, values))
        if (judged := judge(*sides, RULE)).decided:
            break
    return judged


def main(sweeps=200, real=2):
    rows, noise = [("Change", "Exponents", "Regressed", "Inconclusive", "Rounds")], random.Random(1)
    for name, costs in CHANGES.items():
        found = [simulated(costs, noise) for _ in range(int(sweeps))]
        verdicts = Counter(each.verdict for each in found)
        base, head, rounds = (
            statistics.median(getattr(each, key) for each in found)
            for key in ("base", "head", "rounds")
        )
        counts = (verdicts["regressed"], verdicts["inconclusive"], rounds)
        rows.append((name, f"{base:z.2f} → {head:z.2f}", *counts))
    table(*rows)

    rows = [("Planted", "Verdict", "Exponents", "Rounds", "Seconds")]
    for name, knobs in list(PLANTED.items()) * int(real):
        with tempfile.TemporaryDirectory() as folder:
            repo = cluster_repo(Path(folder, "repo"))
            repo.plant(name, **knobs)
            began = time.monotonic()
            (metric,) = repo.tailwatch_json("compare", "HEAD~", "HEAD", timeout=900)[1]["metrics"]
        exponents, seconds = "{base:.2f} → {head:.2f}".format(**metric), time.monotonic() - began
        rows.append((name, metric["verdict"], exponents, metric["rounds"], f"{seconds:.0f}"))
    table(*rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
