"""Synthetic benchmark histories with known changes, and the scoring of what is found in them."""

from dataclasses import dataclass

import numpy as np

MARGIN = 5
"""A change that is found this near a true one counts."""


def plain(rng, count):
    return rng.normal(size=count)


def heavy_tailed(rng, count):
    return rng.standard_t(3, count)


def spiky(rng, count):
    spikes = (rng.random(count) < 0.05) * rng.exponential(15, count)
    lingering = np.roll(spikes, 1) * (rng.random(count) < 0.3)
    return plain(rng, count) + spikes + lingering


def two_levels(rng, count):
    return plain(rng, count) + 12 * (rng.random(count) < 0.35)


def machine_pool(rng, count):
    """Four kinds of machine, where a run often lands on the same one as the last."""
    draws = rng.choice([0, 9, 16, 30], count, p=[0.45, 0.25, 0.2, 0.1])
    fresh = np.maximum.accumulate(np.arange(count) * (rng.random(count) < 0.7))
    return plain(rng, count) + draws[fresh]


def autocorrelated(rng, count):
    memory = 0.5 ** np.arange(20)
    return np.convolve(plain(rng, count + 19), memory / np.linalg.norm(memory), "valid")


def quantised(rng, count):
    """`history` rounds this one to twice its deviation."""
    return plain(rng, count)


NOISES = [plain, heavy_tailed, spiky, two_levels, machine_pool, autocorrelated, quantised]


def history(rng, noise, count, steps=None):
    """Values near 100 with 1% noise, where point i moves the level by steps[i] percent."""
    moves = np.zeros(count)
    for index, size in (steps or {}).items():
        moves[index] = size
    values = 100 * np.exp((noise(rng, count) + moves.cumsum()) / 100)
    return np.round(values / 2) * 2 if noise is quantised else values


def group(rng, members, *, moved, size, machine_noise=4):
    """Series of 150 runs on one noisy machine, of which the first `moved` step at point 70.

    Every third is a rate, which falls where a time rises.
    """
    machine = plain(rng, 150) * machine_noise / 100
    times = [
        history(rng, plain, 150, {70: size * (row < moved)})
        * np.exp(rng.uniform(0.7, 1.3) * machine)
        for row in range(members)
    ]
    return [1 / values if row % 3 == 2 else values for row, values in enumerate(times)]


@dataclass
class Score:
    true: int = 0
    found: int = 0
    matched: int = 0
    quiet_points: int = 0
    false_alarms: int = 0

    def add(self, count, truth, found):
        self.true += len(truth)
        self.found += len(found)
        left = sorted(found)
        for index in sorted(truth):
            near = [other for other in left if abs(other - index) <= MARGIN]
            if near:
                left.remove(near[0])
                self.matched += 1
        if not truth:
            self.quiet_points += count
            self.false_alarms += len(found)

    @property
    def precision(self):
        return self.matched / max(1, self.found)

    @property
    def recall(self):
        return self.matched / max(1, self.true)

    @property
    def f1(self):
        return 2 * self.matched / max(1, self.found + self.true)

    @property
    def false_alarms_per_1000(self):
        return 1000 * self.false_alarms / max(1, self.quiet_points)
