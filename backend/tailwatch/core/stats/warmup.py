"""Decides whether a target has levelled off, from short probes taken during its warm-up."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

GAINS = (0.1, 0.2)
"""The least gains that count, for latency and for CPU. Smaller ones are within the noise."""
PATIENCE = 2
"""How many consecutive probes must show no gain."""
UNSTEADY_CPU = 1.35
"""A compiler works in bursts, so probes whose CPU differs by this factor double the patience."""
OFF_THE_PATH = 1.4
PROBES_IF_COMPILING = 8
"""A target whose CPU per request is `OFF_THE_PATH` times its latency may be compiling, with its
first gain thousands of requests away. It gets at least this many probes."""
SLIGHTLY_COLD = 1.25
"""A shared machine's speed moves by about this factor from one second to the next."""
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


def first_warm(probes: Sequence[Probe]) -> int:
    """Like `last_gain`, but a small gain in the first probes is treated as machine noise."""
    index, latencies = last_gain(probes), np.array(probes, dtype=np.float64)[:, :, 0]
    is_slight = (latencies[0] <= SLIGHTLY_COLD * np.median(latencies[index:], axis=0)).all()
    return 0 if index <= PATIENCE and is_slight else index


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
    is_off_the_path = np.isfinite(latest) & (latest > OFF_THE_PATH * latencies[-PATIENCE - 1 :])
    may_be_compiling = len(probes) < PROBES_IF_COMPILING and is_off_the_path[1:].any()
    return "level" if has_stopped_gaining and not (is_rising or may_be_compiling) else None


def first_cheap(cpus: Sequence[Sequence[float]]) -> int:
    """The index of the first flat-out stretch whose CPU per request no later one beats. These show
    a gain sooner than probes at a low rate, whose requests find the caches cold."""
    return last_gain([[(cpu, cpu) for cpu in sides] for sides in cpus]) if cpus else 0


def has_reached(probe: Probe, level: Probe) -> bool:
    """Whether a later start is as warm as the one that `level` came from."""
    return bool(((1 - np.array(GAINS)) * np.array(probe) <= np.array(level)).all())
