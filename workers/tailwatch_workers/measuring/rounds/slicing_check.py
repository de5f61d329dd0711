"""Checking a sliced flat-out load against whole trials, on the same start.

A side that rests half the time can refill a rate limit, use a CPU quota twice or drain a queue of
deferred work. No figure of a sliced round shows that, so each side also gets the load alone.
"""

from collections.abc import Sequence

from tailwatch.core.results.rounds import SIDES, Round

# A neighbour can only lower a trial's throughput, so the best of several tries is the true one.
MAX_CHECKS = 8
MAX_DIFFERENCE = 0.10
LEAST_KEPT = 0.6


def hidden_by_slicing(sliced: Round, checks: Sequence[Round]) -> str | None:
    """Why the sliced throughput cannot be trusted, if it cannot."""
    kept = {}
    for side in SIDES:
        rested = sliced.trials[side].metrics["throughput"]
        alone = max(each.trials[side].metrics["throughput"] for each in checks)
        kept[side] = alone / rested if rested else 1
    worse, better = sorted(SIDES, key=kept.__getitem__)
    if kept[worse] < LEAST_KEPT or kept[worse] < (1 - MAX_DIFFERENCE) * kept[better]:
        return f"{worse} cannot keep up its sliced throughput when it gets no rests"
    return None
