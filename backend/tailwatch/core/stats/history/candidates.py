"""A fast, generous search for possible steps in a series. `step_evidence` then weighs them."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from tailwatch.core.stats.intervals import Floats

MIN_SEGMENT = 3
"""Fewer points than this at a new level are a spike."""
WINDOW = 256
"""How many points are searched at once. It bounds the cost per point."""

# Values are mapped to waves of these frequencies, per unit of noise. Fast waves see a tight level
# move within scattered noise, slow ones see large moves, and none gives a spike much weight.
_FREQUENCIES = np.array([0.8, 0.5, 0.3, 0.18, 0.1, 0.04, 0.01])
# Contrasts average 1 in pure noise. These thresholds are so low that noise often passes them.
_STEP_CONTRAST = 2.8
_EXCURSION_CONTRAST = 7.0
# A piece needs a higher contrast than the whole, or one chance cut would lead to a dozen more.
_PIECE_BAR = 1.25
# A jump must clear its neighbours by this many times the upper-quartile move.
_JUMP = 1.6


def noise_scale(values: Floats) -> float:
    """The lower quartile of the moves between neighbours: the width of the tightest level."""
    moves = np.abs(values[1:] - values[:-1])
    moves = np.sort(moves[moves > 0])
    return float(moves[len(moves) // 4]) if len(moves) else 1.0


def ranks(values: Floats) -> Floats:
    """Ranks with mean 0 and variance 1. Ties must have been broken."""
    count = len(values)
    scaled = np.empty(count)
    scaled[np.argsort(values)] = (np.arange(count) - (count - 1) / 2) * (12**0.5 / count)
    return scaled


def candidate_cuts(values: Floats) -> list[int]:
    """Indexes that may start a new level, at least MIN_SEGMENT from each other and the ends."""
    cuts = [0]
    start = 0
    while True:
        stop = min(start + WINDOW, len(values))
        window = values[start:stop]
        found = _split(values, start, stop, _wander(window))
        for jump in start + _jumps(window):
            found = [cut for cut in found if abs(cut - jump) >= MIN_SEGMENT] + [int(jump)]
        found.sort()
        if stop == len(values):
            return cuts[1:] + found
        # A cut near the window's end is placed better by the next window, which sees beyond it.
        cuts += [cut for cut in found if cut < stop - WINDOW // 8]
        start = max(start + WINDOW * 3 // 4, cuts[-1])


def _wander(values: Floats) -> float:
    """Estimate how much wandering noise inflates contrasts, from moves over 4 points versus 1.

    Without this, a wandering series is cut into many tiny pieces, each of which is slow to refute.
    """
    if len(values) < 4 * MIN_SEGMENT:
        return 1.0
    order = ranks(values)
    far, near = (np.abs(order[lag:] - order[:-lag]).sum() / (len(order) - lag) for lag in (4, 1))
    return max(1.0, float(far / near) ** 3 / 2)


def _jumps(values: Floats) -> NDArray[np.intp]:
    """Where four points lie well clear of the four before. That shows even in wandering noise."""
    low, high = values, values
    for lag in (1, 2):
        low, high = np.minimum(low[lag:], low[:-lag]), np.maximum(high[lag:], high[:-lag])
    clearance = np.maximum(low[4:] - high[:-4], low[:-4] - high[4:])
    moves = np.sort(np.abs(values[1:] - values[:-1]))
    return 4 + np.flatnonzero(clearance > _JUMP * moves[len(moves) * 3 // 4])


def _split(values: Floats, start: int, stop: int, bar: float) -> list[int]:
    """Circular binary segmentation: cut out the stretch least like the rest, and repeat."""
    count = stop - start
    if count < 2 * MIN_SEGMENT * bar:
        return []
    sums = _feature_sums(values[start:stop])
    squares = np.vecdot(sums, sums)
    contrast = (-2 * sums) @ sums.T
    contrast += squares
    contrast += squares[:, None]
    contrast *= _weights(count)
    first, last = divmod(int(contrast.argmax()), count)
    if contrast[first, last] < bar:
        return []
    inner = [start + first, start + last] if first else [start + last]
    bar = max(bar, _PIECE_BAR)
    cuts = _split(values, start, inner[0], bar)
    for cut, end in zip(inner, [*inner[1:], stop], strict=True):
        cuts += [cut, *_split(values, cut, end, bar)]
    return cuts


def _feature_sums(values: Floats) -> NDArray[np.float32]:
    """Row i sums the first i points' features, which are centred and have a total variance of 1."""
    frequencies = _FREQUENCIES / noise_scale(values)
    phases = ((values - values[0])[:, None] * frequencies).astype(np.float32)
    order = ranks(values).astype(np.float32)[:, None]
    features = np.concatenate([np.cos(phases), np.sin(phases), order], axis=1)
    features -= features.sum(axis=0) / len(values)
    features /= np.sqrt(np.vdot(features, features) / len(values))
    return np.asarray(features.cumsum(axis=0) - features, dtype=np.float32)


@lru_cache(maxsize=WINDOW)
def _weights(count: int) -> NDArray[np.float32]:
    """Scale the contrast of points [row, column) with the rest, so that the threshold is 1."""
    first, last = np.ogrid[:count, :count]
    inside = last - first
    allowed = (inside >= MIN_SEGMENT) & (count - last >= MIN_SEGMENT)
    allowed &= (first == 0) | (first >= MIN_SEGMENT)
    bar = np.where(first == 0, _STEP_CONTRAST, _EXCURSION_CONTRAST)
    weights = allowed * count / (np.maximum(inside * (count - inside), 1) * bar)
    return np.asarray(weights, dtype=np.float32)
