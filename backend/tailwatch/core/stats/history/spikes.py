"""Recognises spikes. Among hundreds of benchmarks, a few have several bad results by chance."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tailwatch.core.stats.intervals import Floats

LONGEST_SPIKE = 4
"""A level that lasts for more results than this is real."""

# The accepted chance that spikes alone look like a change at one commit.
_FALSE_ALARM_CHANCE = 0.005


class Spikes:
    """How often the series of one group have left their level and come back, and how far."""

    def __init__(self, group: Sequence[Floats]) -> None:
        """Each series must be scaled so that higher is worse."""
        self._group = group
        self._heights: dict[int, Floats] = {}

    def explain(self, sizes: Sequence[float], length: int) -> bool:
        """Whether series that are this much worse for `length` results at once may be chance."""
        if length > LONGEST_SPIKE:
            return False
        for count, size in enumerate(sorted(sizes, reverse=True), start=1):
            one, two = self._share(size, 1), self._share(size, 2)
            # A bad result makes the next one likelier to be bad.
            lingering = min(1, max(one, two / one)) if one else 0
            share = max(one * lingering ** (length - 1), self._share(size, length))
            if not share:
                return False
            # This bounds the logarithm of the chance of `count` or more rare events.
            chance = count * math.log(len(self._group) * share) - math.lgamma(count + 1)
            if chance < math.log(_FALSE_ALARM_CHANCE):
                return False
        return True

    def _share(self, size: float, length: int) -> float:
        """The share of stretches of this length that stood `size / 2` above both neighbours."""
        if length not in self._heights:
            long_enough = (each for each in self._group if len(each) >= length + 2)
            views = [sliding_window_view(each, length + 2) for each in long_enough]
            rows = np.concatenate([np.empty((0, length + 2)), *views])
            self._heights[length] = rows[:, 1:-1].min(axis=1) - rows[:, [0, -1]].max(axis=1)
        heights = self._heights[length]
        return float(np.mean(heights > size / 2)) if len(heights) else 0
