"""Whether a target has levelled off, from short probes taken ever further into its warm-up."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

GAINS = (0.1, 0.2)
"""For latency and for CPU. A smaller gain is within the noise of a shared machine."""
PATIENCE = 2
"""The probes in a row that must show no gain."""
UNSTEADY_CPU = 1.35
"""A compiler works in bursts, so probes whose CPU differs by this factor double the patience."""
SLOWING = 0.15
SLOWING_PROBES = 4

Probe = Sequence[tuple[float, float]]
"""For each side, the costs that fall as it warms: its latency, and its CPU for each request."""


def last_gain(probes: Sequence[Probe]) -> int:
    """The index of the first probe that no later one beats in any cost."""
    costs = np.array(probes, dtype=np.float64)
    best_after = np.minimum.accumulate(costs[::-1])[::-1]
    best_so_far = np.minimum.accumulate(costs)
    is_unbeaten = best_after >= (1 - np.array(GAINS)) * best_so_far
    return int(np.argmax(is_unbeaten.all(axis=(1, 2))))


def trend(probes: Sequence[Probe]) -> Literal["level", "slowing_down"] | None:
    """None while more probes are needed to tell."""
    latencies, cpus = np.moveaxis(np.array(probes, dtype=np.float64), 2, 0)
    rose = latencies[1:] > (1 + SLOWING) * latencies[:-1]
    if len(rose) >= SLOWING_PROBES and rose[-SLOWING_PROBES:].all(axis=0).any():
        return "slowing_down"
    is_rising = len(rose) >= PATIENCE and rose[-PATIENCE:].all(axis=0).any()
    latest = cpus[-PATIENCE - 1 :]
    is_unsteady = (latest.max(axis=0) > UNSTEADY_CPU * latest.min(axis=0)).any()
    has_stopped_gaining = len(probes) - 1 - last_gain(probes) >= PATIENCE * (1 + is_unsteady)
    return "level" if has_stopped_gaining and not is_rising else None
