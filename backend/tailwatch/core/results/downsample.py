"""Reduces a long line to fewer points while keeping its shape."""

from collections.abc import Iterable, Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike


def downsample(columns: Sequence[ArrayLike], most: int, keep: Iterable[int] = ()) -> list[int]:
    """The indexes of at most `most` points, and of those in `keep`, in order.

    Each stretch keeps every column's lowest and highest point. An average, or every nth point,
    would lose a lone spike.
    """
    table = np.array(columns)
    count = table.shape[1]
    if count <= most:
        return list(range(count))
    kept = {0, count - 1, *keep}
    stretches = max(1, (most - 2) // (2 * len(columns)))
    for start, end in pairwise(np.linspace(0, count, stretches + 1).astype(int)):
        stretch = table[:, start:end]
        kept.update((start + stretch.argmin(1)).tolist(), (start + stretch.argmax(1)).tolist())
    return sorted(kept)
