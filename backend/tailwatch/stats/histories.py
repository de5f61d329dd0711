"""The regressions in a whole history that cannot be measured again, and where each one ended."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from tailwatch.stats.changes import detect
from tailwatch.stats.intervals import Floats
from tailwatch.stats.shifts import Shift, find_shift, has_recovered, shift_between
from tailwatch.stats.verdict import Rule

# One result could be a machine's bad moment, or luck.
RESULTS_TO_AGREE = 2
_RECOVERY_POINTS = 10
# Ratios need values above zero, so zero stands at this share of the least of the others.
_ZERO_SHARE = 1e-6


@dataclass(frozen=True)
class Known:
    """A regression that has been told of, by the places of its first result and of its fix."""

    index: int
    before: float
    after: float
    fixed: int | None = None


class History:
    def __init__(self, values: Floats, rule: Rule) -> None:
        self._rule = rule
        positive = values[values > 0]
        self._zero = float(positive.min(initial=1)) * _ZERO_SHARE
        self._has_ratios = rule.in_points or bool((values >= 0).all())
        self._values = values if rule.in_points else np.maximum(values, self._zero)

    def regressions(self, known: Sequence[Known]) -> list[Shift]:
        """Those that are not `known`, oldest first."""
        if not self._has_ratios:
            return []
        values, known = self._values, list(known)
        edges = [0, *(change.index for change in detect(values).changes), len(values)]
        found = []
        for start, index, stop in zip(edges, edges[1:], edges[2:], strict=False):
            shift = shift_between(values[start:stop], index - start, self._rule)
            if shift and not self._is_known(replace(shift, index=index), start, stop, known):
                found.append(replace(shift, index=index))
        since = max([edges[-2], *(each.fixed or each.index for each in known)])
        leap = self._leap(since)
        if leap and not self._is_known(leap, since, len(values), known):
            found.append(leap)
        return [self._with_zeros(shift) for shift in found]

    def recovery(self, regression: Known) -> int | None:
        """The first result from which on the old level is back."""
        good = [self._is_back(value, regression) for value in self._values]
        for index in range(regression.index + 1, len(good) - RESULTS_TO_AGREE + 1):
            following = good[index : index + _RECOVERY_POINTS]
            if all(following[:RESULTS_TO_AGREE]) and sum(following) > len(following) / 2:
                return index
        return None

    def _leap(self, since: int) -> Shift | None:
        """A large change at the very end, where detection has too few results to go by."""
        values = self._values[since:].tolist()
        shift = find_shift(values[:-RESULTS_TO_AGREE], values[-RESULTS_TO_AGREE:], self._rule)
        if shift is None:
            return None
        index, middle = shift.index, (shift.before + shift.after) / 2
        while index > 1 and (values[index - 1] > middle) == (shift.after > middle):
            index -= 1
        return replace(shift, index=since + index)

    def _is_known(self, shift: Shift, start: int, stop: int, known: Sequence[Known]) -> bool:
        """More results may move a step by a few places, but not the levels on its two sides."""
        low, high = sorted((shift.before, shift.after))
        for each in known:
            is_over = each.fixed is not None and each.index < each.fixed <= shift.index
            if each.index == shift.index:
                return True
            if start < each.index < stop and not is_over:
                least, most = sorted((each.before, each.after))
                if min(high, most) - max(low, least) > min(high - low, most - least) / 2:
                    return True
        return False

    def _is_back(self, value: float, regression: Known) -> bool:
        before, after = regression.before, regression.after
        if self._rule.in_points:
            return has_recovered(value, before, after, self._rule)
        if not (before and after):
            return abs(value - before) < abs(after - before) / 4
        return has_recovered(value, before, after, self._rule)

    def _with_zeros(self, shift: Shift) -> Shift:
        if self._rule.in_points:
            return shift
        before, after = (0 if each <= self._zero else each for each in (shift.before, shift.after))
        return replace(shift, before=before, after=after)
