"""Builds that differ only in where their code lies: how often they are flagged."""

import sys

from support.live import compare, percent, planted_repo, table
from support.repos import ALIGNED


def main(layouts=8):
    rows = [("Compiler flags", "Flagged", "Inconclusive", "Smallest", "Largest")]
    for flags in ("", ALIGNED):
        with planted_repo(flags, watch={"p50": "1%"}, budget="10s") as repo:
            base = repo.git("rev-parse", "HEAD")
            # Steps of 16 bytes visit each place that a function can take in a cache line.
            heads = [repo.plant("Pad", PADDING=1 + 16 * i) for i in range(1, int(layouts) + 1)]
            metrics = [compare(repo, base, head)["metrics"][0] for head in heads]
        verdicts = [metric["verdict"] for metric in metrics]
        changes = [metric["change"] for metric in metrics]
        flagged = verdicts.count("regressed") + verdicts.count("improved")
        rows.append(
            (
                f"-O2 {flags}",
                *(f"{flagged} of {len(heads)}", verdicts.count("inconclusive")),
                *(percent(min(changes)), percent(max(changes))),
            )
        )
    print("An unused function grows. Threshold 1% on p50.")
    table(*rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
