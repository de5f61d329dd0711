"""How much memory a target keeps for each request, from readings taken under load.

The first third of the requests is left out, since any target grows while it warms up. A leak raises
both the lowest and the highest reading from the second third to the last. A collector's sawtooth
raises neither, and a cache that has filled leaves the highest where it was.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tailwatch.core.verdict import Judgement, Rule, Verdict

FEWEST_READINGS = 6
FEWEST_REQUESTS = 15_000
"""With fewer, a heap that is still growing to its size looks like a leak, or hides a real one."""
PLAIN_RISE_BYTES = 64 * 2**20
"""A rise this large between the last two thirds is a leak, however few requests there were."""
LEAST_BYTES_PER_REQUEST = 100
"""A runtime's own bookkeeping can grow by nearly this much for minutes."""
# Memory grows in steps, so the least rise that counts is kept within these bounds.
LEAST_RISE_BYTES = (2**20, 16 * 2**20)

Reading = tuple[float, float]
"""The requests so far, and the resident bytes."""


@dataclass(frozen=True)
class MemoryGrowth:
    """Growth in bytes per request. A rise too small to tell from bookkeeping counts as 0."""

    rate: float
    """The smaller of two rises: that of the lowest reading, and that of the highest."""
    at_most: float
    """The larger of those two rises."""


def memory_growth(readings: Sequence[Reading]) -> MemoryGrowth | None:
    """The growth, or None if there are too few readings or requests to tell."""
    if len(readings) < FEWEST_READINGS or not readings[-1][0]:
        return None
    requests, resident = np.array(readings, dtype=np.float64).T
    third = requests[-1] / 3

    def extremes(since: float) -> tuple[float, float]:
        edges = np.interp([since, since + third], requests, resident)
        within = np.append(resident[(requests > since) & (requests < since + third)], edges)
        return float(within.min()), float(within.max())

    least = np.clip(LEAST_BYTES_PER_REQUEST * third, *LEAST_RISE_BYTES)
    rises = sorted(np.subtract(extremes(2 * third), extremes(third)))
    if requests[-1] < FEWEST_REQUESTS and rises[0] < PLAIN_RISE_BYTES:
        return None
    return MemoryGrowth(*(float(rise / third) if rise >= least else 0.0 for rise in rises))


def judge_growth(base: MemoryGrowth, head: MemoryGrowth, rule: Rule) -> Judgement:
    """Judge memory growth. If both sides grow, their two rises give the range of the change."""
    change = low = high = None
    verdict, note = Verdict.UNCHANGED, ""
    if base.rate and head.rate:
        change = head.rate / base.rate - 1
        low, high = head.rate / base.at_most - 1, head.at_most / base.rate - 1
        note = "Base keeps memory for each request too."
    elif not (base.rate or head.rate):
        change = low = high = 0.0
    if rule.threshold is not None:
        verdict = _against_threshold(base, head, rule.threshold)
    broke_limit = not rule.allows(head.rate)
    if broke_limit:
        verdict = Verdict.REGRESSED
    if head.rate and not base.rate:
        note = "Head's memory kept growing under load, and base's levelled off."
    if verdict is Verdict.INCONCLUSIVE:
        note += " The growth is too uneven to compare, so fix base's leak first."
    return Judgement(verdict, change, low, high, 1, base.rate, head.rate, True, broke_limit, note)


def _against_threshold(base: MemoryGrowth, head: MemoryGrowth, threshold: float) -> Verdict:
    def exceeds(one: float, other: float) -> bool:
        return one > other * (1 + threshold)

    if not base.rate:
        return Verdict.REGRESSED if head.rate else Verdict.UNCHANGED
    if exceeds(head.rate, base.at_most):
        return Verdict.REGRESSED
    if not head.rate or exceeds(base.rate, head.at_most):
        return Verdict.IMPROVED
    return Verdict.INCONCLUSIVE if exceeds(head.at_most, base.rate) else Verdict.UNCHANGED
