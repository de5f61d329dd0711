"""`tailwatch bisect` over 64 commits with one step of 5% in p50, at a seeded place."""

import random
import sys
import time

from support.live import WORK, percent, planted_repo, table, work_for

COMMITS = 64
STEP = 0.05


def main(histories=10):
    work, places = work_for(STEP), random.Random(4)
    rows, exact = [("Planted at", "Named", "Change", "Comparisons", "Seconds")], 0
    for _ in range(int(histories)):
        guilty = places.randrange(1, COMMITS)
        with planted_repo(watch={"p50": "2%"}) as repo:
            commits = [repo.git("rev-parse", "HEAD")] + [
                repo.plant(f"Commit {i}", WORK=work if i >= guilty else WORK)
                for i in range(1, COMMITS)
            ]
            began = time.monotonic()
            _, result = repo.tailwatch_json("bisect", commits[0], commits[-1], timeout=1800)
        named = [[commits.index(sha) for sha in each["candidates"]] for each in result["culprits"]]
        exact += named == [[guilty]]
        sizes = " ".join(percent(each["metrics"][0]["change"]) for each in result["culprits"])
        seconds = f"{time.monotonic() - began:.0f}"
        rows.append((guilty, named, sizes, len(result["comparisons"]), seconds))
    table(*rows)
    print(f"The exact commit, and no other, in {exact} of {histories}. Bar: 10 of 10.")


if __name__ == "__main__":
    main(*sys.argv[1:])
