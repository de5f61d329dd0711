"""Decides whether an unpaired result shows that an earlier regression is gone."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tailwatch.core.stats.fixes import Estimate, Forecast, Regression, cost_of, size_of
from tailwatch.core.stats.history.shifts import has_recovered
from tailwatch.core.stats.intervals import Floats
from tailwatch.core.verdict import Rule


@dataclass(frozen=True)
class KnownRegression:
    """A regression that has been reported, with the positions of its first result and its fix."""

    index: int
    before: float
    after: float
    fixed: int | None = None


class Recovery:
    def __init__(
        self, own: KnownRegression, others: Sequence[KnownRegression], rule: Rule, values: Floats
    ) -> None:
        """`others` are regressions of the same series, and `values` give its noise."""
        self._known, self._rule = own, rule
        self._own = self._regression(own)
        self._others = [each for each in map(self._regression, others) if each]
        scaled = values if rule.in_points else np.log(values[values > 0])
        # In plain noise, a result is seldom further off its level than twice the usual move.
        self._error = 2 * float(np.median(np.abs(np.diff(scaled)))) if len(scaled) > 1 else 0
        self._forecasts: dict[tuple[bool, ...], Forecast] = {}

    def holds_at(self, place: int, value: float) -> bool:
        known = self._known
        is_back = has_recovered(value, known.before, known.after, self._rule)
        seen = self._estimate(known.before, value, self._error)
        if not (self._own and self._others and seen):
            return is_back
        present = tuple(each.is_present(place) for each in self._others)
        if present not in self._forecasts:
            places = known.index - 1, place
            self._forecasts[present] = Forecast(self._own, self._others, *places, seen.base_cost)
        return self._forecasts[present].is_undone(seen, is_back=is_back)

    def _regression(self, known: KnownRegression) -> Regression | None:
        change = self._estimate(known.before, known.after)
        return Regression(known.index, known.fixed, change) if change else None

    def _estimate(self, before: float, after: float, error: float = 0) -> Estimate | None:
        """The change as an estimate, or None for a ratio from or to zero."""
        rule = self._rule
        if not rule.in_points and min(before, after) <= 0:
            return None
        change = after - before if rule.in_points else after / before - 1
        return Estimate(size_of(change, rule), error, cost_of(before, rule))
