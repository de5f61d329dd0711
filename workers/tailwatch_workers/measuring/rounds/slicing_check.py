"""Checks a sliced flat-out load against whole trials on the same start.

A side that is idle half of the time can refill a rate limit, get twice its CPU quota or drain a
queue of deferred work. A sliced round cannot show that, so each side also gets the load alone.
"""

from collections.abc import Sequence

from tailwatch.core.results.rounds import SIDES, Round

# A neighbour can only lower throughput, so the best of several tries is the true figure.
MAX_CHECKS = 8
MAX_DIFFERENCE = 0.10
LEAST_KEPT = 0.6


def hidden_by_slicing(sliced: Round, checks: Sequence[Round]) -> str | None:
    """The reason why the sliced throughput cannot be trusted, or None if it can."""
    kept = {}
    for side in SIDES:
        rested = sliced.trials[side].metrics["throughput"]
        alone = max(each.trials[side].metrics["throughput"] for each in checks)
        kept[side] = alone / rested if rested else 1
    worse, better = sorted(SIDES, key=kept.__getitem__)
    if kept[worse] < LEAST_KEPT or kept[worse] < (1 - MAX_DIFFERENCE) * kept[better]:
        return (
            f"{worse} is slower under continuous load than when the load alternates between the "
            "sides"
        )
    return None
