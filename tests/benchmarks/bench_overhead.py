"""The time around the measuring, in a 60 s comparison on a warm lease with cached builds.

Only the time under load counts as measuring. Everything else from the request to the run's end is
overhead, restarts of the target included. The argument is the fleet: local (the default) or lab.
"""

import sys
import tempfile
import time
from datetime import datetime
from pathlib import Path

import psycopg

from support.projects import ENDED, api
from support.repos import server_repo, spec_text
from support.services import running_up, wait_until

WARMUP_SECONDS, DURATION_SECONDS = 0.2, 1
LOAD = [{"rps": 2000, "connections": 4}]
# The defaults, and a threshold so fine that the whole budget is spent.
MINUTE = {
    "load": LOAD,
    "warmup": f"{WARMUP_SECONDS}s",
    "duration": f"{DURATION_SECONDS}s",
    "budget": "60s",
    "watch": {"p50": "0.01%"},
}
PRIMING = {"load": LOAD, "duration": "50ms", "warmup": "10ms", "budget": "1s"}
BAR = 0.10


def compare(up, scenario):
    api(up, "/projects/overhead", "PATCH", spec=spec_text(**scenario))
    path = f"/runs/{api(up, '/projects/overhead/runs', 'POST', base='main~1')['id']}"
    while (run := api(up, path))["state"] not in ENDED:
        time.sleep(2)
    assert run["state"] == "finished", run["summary"]
    return run


def main(fleet="local"):
    with tempfile.TemporaryDirectory() as folder, running_up(Path(folder, "home")) as up:
        repo = server_repo(Path(folder, "repo"))
        repo.commit("Leave the spec to the project", {"tailwatch.yml": None})
        repo.commit("Add a README", {"README": "A server.\n"})
        lab = {"generators": 2, "variables": {"lab_root": folder}} if fleet == "lab" else {}
        api(up, "/fleets", "POST", name="bench", module=fleet, **lab)
        source = {"repository": str(repo.path), "history": 0}
        api(up, "/projects", "POST", name="overhead", fleet="bench", **source)
        try:
            cold, run = compare(up, PRIMING), compare(up, MINUTE)
        finally:
            api(up, "/fleets/bench", "PATCH", idle_seconds=0)
            wait_until(lambda: not api(up, "/fleets/bench")["leases"])
        assert run["lease"]["id"] == cold["lease"]["id"]
        assert "Building" not in api(up, f"/runs/{run['id']}/log")["text"]
        with psycopg.connect(up.services["database"]) as database:
            (comparison,) = run["comparisons"]
            query = "SELECT details FROM runs_round WHERE comparison_id = %s"
            rounds = [details for (details,) in database.execute(query, [comparison["id"]])]
    show(fleet, run, rounds)


def show(fleet, run, rounds):
    began, ended = (datetime.fromisoformat(run[key]) for key in ("created_at", "ended_at"))
    total = (ended - began).total_seconds()
    attempts = sum(each["attempts"] for each in rounds)
    loaded = attempts * 2 * (WARMUP_SECONDS + DURATION_SECONDS)
    in_rounds = sum(each["seconds"] for each in rounds)
    pairings = " and ".join(sorted({each["pairing"] for each in rounds}))
    print(f"{fleet}: {len(rounds)} {pairings} rounds, {attempts - len(rounds)} repeats, ", end="")
    print(f"{2 * attempts} starts of the target")
    for label, seconds in {
        "From the request to the run's end": total,
        "Under load (warm-ups and windows)": loaded,
        "In rounds: restarts, starting generators, the resting check": in_rounds - loaded,
        "Between rounds: queue, git, connecting, statistics, storing": total - in_rounds,
        "Overhead": total - loaded,
    }.items():
        print(f"{label:<62}{seconds:7.2f} s{seconds / total:8.1%}")
    print(f"The bar of {BAR:.0%} is {'met' if total - loaded < BAR * total else 'missed'}.")


if __name__ == "__main__":
    main(*sys.argv[1:])
