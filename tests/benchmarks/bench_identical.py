"""Identical builds, live and sliced: how often `tailwatch compare` raises a false alarm."""

import sys
from collections import Counter
from statistics import median

from support.live import compare, hog, planted_repo, table

THRESHOLD = "3%"


def main(each=30):
    rows = [
        (
            "Machine",
            "Comparisons",
            "Regressed",
            "Unchanged",
            "Interval holds 0",
            "Rounds",
            "Seconds",
        )
    ]
    with planted_repo(pairing="sliced", watch={"p50": THRESHOLD}) as repo:
        for beside_hog in (False, True):
            results = []
            for number in range(int(each)):
                repo.commit(f"Change nothing, {number}")
                with hog(beside_hog):
                    results.append(compare(repo, "HEAD~", "HEAD"))
            verdicts = Counter(result["verdict"] for result in results)
            scenarios = [result["scenarios"][0] for result in results]
            intervals = [result["metrics"][0] for result in results]
            rows.append(
                (
                    "beside the hog" if beside_hog else "quiet",
                    *(len(results), verdicts["regressed"], verdicts["unchanged"]),
                    sum(m["low"] is None or m["low"] <= 0 <= m["high"] for m in intervals),
                    median(scenario["rounds"] for scenario in scenarios),
                    f"{median(scenario['seconds'] for scenario in scenarios):.1f}",
                )
            )
    print(f"Threshold {THRESHOLD} on p50. Bar: none regressed, 95% unchanged. Medians shown.")
    table(*rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
