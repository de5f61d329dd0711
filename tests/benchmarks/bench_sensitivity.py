"""A true 2% rise in p50 against a threshold of 1%: how often it is found within 20 s."""

import sys
from statistics import median

from support.live import compare, hog, percent, planted_repo, table

# About two thirds of p50, so that 3% more of it is a rise of 2%.
WORK = 50_000
MORE = 0.03
SECONDS = 20


def main(each=20):
    rows = [("Machine", "Found", "Change", "Rounds", "Seconds")]
    with planted_repo(watch={"p50": "1%"}) as repo:
        repo.plant("Work", WORK=WORK)
        repo.plant("A little more work", WORK=round(WORK * (1 + MORE)))
        for beside_hog in (False, True):
            with hog(beside_hog):
                results = [compare(repo, "HEAD~", "HEAD") for _ in range(int(each))]
            scenarios = [result["scenarios"][0] for result in results]
            found = sum(
                result["verdict"] == "regressed" and scenario["seconds"] <= SECONDS
                for result, scenario in zip(results, scenarios, strict=True)
            )
            rows.append(
                (
                    "beside the hog" if beside_hog else "quiet",
                    f"{found} of {len(results)}",
                    percent(median(result["metrics"][0]["change"] for result in results)),
                    median(scenario["rounds"] for scenario in scenarios),
                    f"{median(scenario['seconds'] for scenario in scenarios):.1f}",
                )
            )
    print(f"Planted: {percent(MORE)} work. Bar: 19 of 20. Medians shown.")
    table(*rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
