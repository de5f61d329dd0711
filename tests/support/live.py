"""What the live benchmarks of verdicts share: a planted server, its load, and a noisy neighbour."""

import multiprocessing
import os
import random
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from support.repos import ALIGNED, server_repo, spec_text

WORK = 20_000
STEADY = {
    "load": [{"rps": 2000, "connections": 4}],
    "warmup": "50ms",
    "duration": "250ms",
    "budget": "19s",
}
BURST_SECONDS = (0.01, 0.2)
MAX_HOG_SECONDS = 3600


@contextmanager
def planted_repo(flags=ALIGNED, **scenario):
    with tempfile.TemporaryDirectory(prefix="tailwatch-bench-") as folder:
        yield server_repo(Path(folder, "repo"), spec_text(flags, **STEADY | scenario))


def compare(repo, base, head, *options):
    _, result = repo.tailwatch_json("compare", base, head, *options, timeout=900)
    if result["error"]:
        raise SystemExit(result["error"])
    return result


def work_for(rise):
    """The planted work that raises p50 by `rise`: scaled from a large step, then corrected."""
    step = 0.3
    for expected, budget in ((0.1, "6s"), (rise, "40s")):
        # A threshold at the expected size keeps the comparison going, for a sharp estimate.
        with planted_repo(pairing="sliced", watch={"p50": f"{expected:%}"}, budget=budget) as repo:
            repo.plant("More work", WORK=round(WORK * (1 + step)))
            step *= rise / compare(repo, "HEAD~", "HEAD")["metrics"][0]["change"]
    return round(WORK * (1 + step))


def _burn():
    bursts, cpus = random.Random(1), sorted(os.sched_getaffinity(0))
    deadline, parent = time.monotonic() + MAX_HOG_SECONDS, os.getppid()
    while time.monotonic() < deadline and os.getppid() == parent:
        os.sched_setaffinity(0, [bursts.choice(cpus)])
        end = time.monotonic() + bursts.uniform(*BURST_SECONDS)
        while time.monotonic() < end:
            pass
        time.sleep(bursts.uniform(*BURST_SECONDS))


@contextmanager
def hog(wanted=True):
    """Busy half the time, in bursts that land on the target's core or on the generator's."""
    process = multiprocessing.Process(target=_burn, daemon=True)
    if wanted:
        process.start()
    try:
        yield
    finally:
        if wanted:
            process.kill()
            process.join()


def table(*rows):
    widths = [max(len(str(row[i])) for row in rows) for i in range(len(rows[0]))]
    for row in rows:
        print("  ".join(str(cell).ljust(w) for cell, w in zip(row, widths, strict=True)).rstrip())


def percent(change):
    return "none" if change is None else f"{change:+.1%}"
