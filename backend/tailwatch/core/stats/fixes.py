"""Decides which of several regressions of one metric a later result shows to be fixed.

Most costs add: a commit makes each request do more, whatever else it does. Some multiply, as when
all the work is done twice. So for each set of regressions that may be fixed, the result is
predicted in both ways, and the nearest prediction wins.

A size is a change on a scale where worse is positive: the logarithm of a ratio of costs, or a
difference in points. The cost of a rate is its inverse.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

from tailwatch.core.verdict import Rule

# Only this many of the newest regressions are tried separately. Older ones are tried together.
_MAX_RIVALS = 8
# How much of a regression may remain, and how far a fix may overshoot, as shares of its size.
_REMAINDER, _OVERSHOOT = 0.25, 0.5
# A prediction's penalty for each regression that it assumes fixed, in errors of the result.
_PENALTY = 2
_LEAST_RATIO = 1e-9


def size_of(change: float, rule: Rule) -> float:
    rise = change if rule.in_points else math.log(max(1 + change, _LEAST_RATIO))
    return -rise if rule.higher_is_better else rise


def cost_of(value: float | None, rule: Rule) -> float | None:
    if rule.in_points or value is None or value <= 0:
        return None
    return 1 / value if rule.higher_is_better else value


@dataclass(frozen=True)
class Estimate:
    """A change from one commit to a later one."""

    size: float
    error: float = 0
    base_cost: float | None = None
    """None where the change is in points, which only add."""


@dataclass(frozen=True, eq=False)
class Regression:
    first: int
    """`first` and `fixed` are positions along the branch."""
    fixed: int | None
    change: Estimate

    def is_present(self, place: int) -> bool:
        return self.first <= place and (self.fixed is None or place < self.fixed)


@dataclass(frozen=True)
class _Prediction:
    gone: frozenset[Regression]
    size: float
    gain: float
    """How much the fix of the regression in question, or else of `gone`, lowered `size`."""
    error: float


class Forecast:
    """Predicts a comparison of `since` and `until` for each possible set of fixes."""

    def __init__(
        self,
        own: Regression,
        others: Sequence[Regression],
        since: int,
        until: int,
        base_cost: float | None,
    ) -> None:
        self._own, self._base_cost = own, base_cost
        self._before = {each for each in (own, *others) if each.is_present(since)}
        self._after = {own, *(each for each in others if each.is_present(until))}
        self._has_company = bool((self._before ^ self._after) - {own})
        self._costs = self._added_costs(since)
        predictions = [each for gone in self._possible_sets() for each in self._predict(gone)]
        self._if_gone = [each for each in predictions if own in each.gone]
        self._if_there = [each for each in predictions if own not in each.gone]

    def distance(self, seen: Estimate) -> float:
        """The distance from `seen` to the nearest prediction in which the regression is fixed."""
        return min(_distance(each, seen) for each in self._if_gone)

    def shows_it_gone(self, seen: Estimate) -> bool:
        """Whether a fix explains the result, and explains it better than no fix does."""
        best = _nearest(self._if_gone, seen)
        is_telling = best.gain > math.hypot(best.error, seen.error)
        return is_telling and _fits(best, seen) and not self._has_better_rival(seen)

    def is_undone(self, seen: Estimate, *, is_back: bool, is_expected: bool = False) -> bool:
        """Whether it is fixed, given a comparison with the last position before the regression.

        `is_back` says that the comparison found the old level again. `is_expected` says that there
        is other evidence of a fix, such as a revert's message.
        """
        if not self._has_company:
            return is_back and (is_expected or not self._has_better_rival(seen))
        if is_expected:
            alone = (each for each in self._if_gone if len(each.gone) == 1)
            return any(seen.size < each.size + each.gain / 2 for each in alone)
        best = min(self._if_gone, key=lambda each: each.size)
        is_beyond_all = seen.size + seen.error < best.size + _REMAINDER * best.gain
        return is_beyond_all or self.shows_it_gone(seen)

    def _has_better_rival(self, seen: Estimate) -> bool:
        rival = _nearest(self._if_there, seen)
        lead = self.distance(seen) - _distance(rival, seen)
        if not (rival.gone and _fits(rival, seen)):
            return lead > 0 and self._has_company
        # If two fit equally, the newer regression is more likely to have been noticed and fixed.
        is_newer = any(each.first > self._own.first for each in rival.gone)
        noise = math.hypot(rival.error, seen.error)
        return lead > (-noise / 2 if is_newer else noise)

    def _possible_sets(self) -> set[frozenset[Regression]]:
        rivals = [each for each in self._after - {self._own} if each.fixed is None]
        rivals.sort(key=lambda each: -each.first)
        few = (each for count in range(3) for each in combinations(rivals[:_MAX_RIVALS], count))
        newer = [each for each in rivals if each.first > self._own.first]
        sets = {frozenset(each) for each in (*few, newer, rivals)}
        return sets | {each | {self._own} for each in sets}

    def _predict(self, gone: frozenset[Regression]) -> Iterator[_Prediction]:
        left = self._after - gone
        error = math.hypot(*(each.change.error for each in left ^ self._before))
        with_it = self._sizes(left | {self._own} if self._own in gone else self._after)
        for size, worse in zip(self._sizes(left), with_it, strict=True):
            yield _Prediction(gone, size, worse - size, error)

    def _sizes(self, present: set[Regression]) -> Iterator[float]:
        signs = dict.fromkeys(present - self._before, 1) | dict.fromkeys(self._before - present, -1)
        yield sum(sign * each.change.size for each, sign in signs.items())
        for costs in self._costs:
            added = sum(sign * costs[each] for each, sign in signs.items())
            yield math.log(max(1 + added, _LEAST_RATIO))

    def _added_costs(self, since: int) -> list[dict[Regression, float]]:
        """Each regression's added cost, as a share of the cost at `since`, computed in two ways.

        Measured values stay valid whatever else changed in between, but only on machines of one
        speed. Chained ratios are valid on any machine, but only if nothing else changed.
        """
        involved = sorted(self._before | self._after, key=lambda each: each.first)
        bases = {each: base for each in involved if (base := each.change.base_cost)}
        if not self._base_cost or len(bases) < len(involved):
            return []
        measured = {
            each: base * math.expm1(each.change.size) / self._base_cost
            for each, base in bases.items()
        }
        chained: dict[Regression, float] = {}

        def level(place: int) -> float:
            return 1 + sum(cost for each, cost in chained.items() if each.is_present(place))

        for each in involved:
            chained[each] = level(each.first - 1) * math.expm1(each.change.size)
        return [measured, {each: cost / level(since) for each, cost in chained.items()}]


def _distance(prediction: _Prediction, seen: Estimate) -> float:
    """Among many sets one fits by chance, so a larger set must fit clearly better."""
    return abs(seen.size - prediction.size) + _PENALTY * seen.error * len(prediction.gone)


def _nearest(predictions: Sequence[_Prediction], seen: Estimate) -> _Prediction:
    return min(predictions, key=lambda each: (_distance(each, seen), len(each.gone)))


def _fits(prediction: _Prediction, seen: Estimate) -> bool:
    noise, excess = math.hypot(prediction.error, seen.error), seen.size - prediction.size
    return -_OVERSHOOT * prediction.gain - noise <= excess <= _REMAINDER * prediction.gain + noise
