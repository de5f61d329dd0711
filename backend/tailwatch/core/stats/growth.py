"""How fast a metric grows with a size: the k of `fixed + factor * size ** k`.

A slope on log axes would do if nothing were fixed. But a target takes some milliseconds to start
and some megabytes to hold with no configuration at all, which makes quadratic growth look linear,
and would make a cut in that overhead look like steeper growth.
"""

import math
from functools import lru_cache

import numpy as np

from tailwatch.core.stats.intervals import Floats

MIN_SIZES = 3
MAX_EXPONENT = 4.0

_STEP = 0.01
# Leaving the plain slope by 1 must correct misses of 3%, which noise rarely causes.
_PULL = 0.03**2
# Any exponent fits a cost that hardly rises, so the fit is fully trusted only from this ratio.
_TELLING_RISE = 2.0


@lru_cache(maxsize=2**16)
def growth_exponent(
    sizes: tuple[float, ...], values: tuple[float, ...], *, higher_is_better: bool = False
) -> float | None:
    """The exponent, from one value at each size. None unless all values are positive."""
    if len(set(sizes)) < MIN_SIZES or not all(0 < each < math.inf for each in (*sizes, *values)):
        return None
    # A rate that falls is a cost that rises, and it is costs that add up.
    sign = -1 if higher_is_better else 1
    log_sizes, log_costs = np.log(sizes), sign * np.log(values)
    log_sizes, log_costs = log_sizes - log_sizes.max(), log_costs - log_costs.max()
    slope = float(np.polyfit(log_sizes, log_costs, 1)[0])
    if not 0 < slope < MAX_EXPONENT:
        return sign * slope
    trust = min(1.0, slope * -float(log_sizes.min()) / math.log(_TELLING_RISE)) ** 2
    fitted = _beyond_the_fixed_part(log_sizes, np.exp(log_costs), slope)
    return sign * (slope + trust * (fitted - slope))


def _beyond_the_fixed_part(log_sizes: Floats, costs: Floats, slope: float) -> float:
    """Least squares in relative error: exact in the two terms, for each exponent of a grid."""
    exponents = np.arange(slope, MAX_EXPONENT, _STEP)
    fixed = np.broadcast_to(1 / costs, (len(exponents), len(costs)))
    growing = np.exp(np.outer(exponents, log_sizes)) / costs
    ff = (fixed * fixed).sum(axis=1)
    fg = (fixed * growing).sum(axis=1)
    gg = (growing * growing).sum(axis=1)
    f, g = fixed.sum(axis=1), growing.sum(axis=1)
    with np.errstate(divide="ignore", invalid="ignore"):
        overhead = np.nan_to_num((f * gg - g * fg) / (ff * gg - fg**2), posinf=0).clip(min=0)
    factor = (g - overhead * fg) / gg
    misses = np.square(overhead[:, None] * fixed + factor[:, None] * growing - 1).sum(axis=1)
    return float(exponents[np.argmin(misses + _PULL * np.square(exponents - slope))])
