"""A true 5% rise in CPU per request: how often `compare --explain` names its function first."""

import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from support.live import table
from support.profiles import FIVE_PERCENT_MORE, TWO_FUNCTIONS, profiled_repo

CASES = [
    ("perf", "a tenth of the work grows by half", FIVE_PERCENT_MORE, "check_stock"),
    ("perf", "nine tenths grow by 5.6%", TWO_FUNCTIONS | {"WORK": 190_000}, "compute"),
    ("snapshots", "a tenth of the work grows by half", FIVE_PERCENT_MORE, "check_stock"),
]


def main(each=3):
    rows = [("Method", "Change", "Named first", "Another named", "Rounds", "Seconds")]
    for method, change, knobs, function in CASES:
        with tempfile.TemporaryDirectory() as folder:
            settings = {"method": method, "budget": "1m"}
            repo = profiled_repo(Path(folder, "repo"), settings, duration="1s", load={"rps": 1000})
            repo.plant("Slower", **knobs)
            began = time.monotonic()
            results = [
                repo.tailwatch_json("compare", "HEAD~", "HEAD", "--explain", "--budget", "1ms")[1]
                for _ in range(int(each))
            ]
        names = [[one["function"] for one in result["suspects"]] for result in results]
        rows.append(
            (
                *(method, change),
                f"{sum(own[:1] == [function] for own in names)} of {len(names)}",
                f"{sum(bool(set(own) - {function}) for own in names)} of {len(names)}",
                median(result["profiles"][0]["rounds"] for result in results),
                f"{(time.monotonic() - began) / len(results):.0f}",
            )
        )
    print("Trials of 1 s at 1,000 requests a second, and a budget of 1 min.")
    table(*rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
