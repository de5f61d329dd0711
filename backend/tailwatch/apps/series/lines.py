"""A line: every series of one scenario, metric and tool, read as one along the branch."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
from django.db.models import QuerySet
from numpy.typing import NDArray

from tailwatch.apps.projects.models import Project
from tailwatch.apps.series.columns import MAX_DEPTH, Points, read_points
from tailwatch.apps.series.models import OWN_TOOL, Series
from tailwatch.core.metrics.benchmark_names import spellings
from tailwatch.core.metrics.names import is_metric, metric_named, metric_order


@dataclass(frozen=True)
class PointRange:
    """Selects the `last` N points between two depths, or N points `around` one depth."""

    first_depth: int | None = None
    last_depth: int | None = None
    around: int | None = None
    last: int | None = None


@dataclass(frozen=True)
class Line:
    scenario: str
    metric: str
    tool: str
    series: Mapping[int, Series]
    points: Points

    @classmethod
    def read(
        cls, project: Project, scenario: str, metric: str, selection: PointRange, tool: str = ""
    ) -> Self:
        tool, series = series_of(project, scenario, metric, tool, selection.around)
        read = partial(read_points, project.id, series)
        first = selection.first_depth or 0
        last = MAX_DEPTH if selection.last_depth is None else selection.last_depth
        if selection.last is None:
            points = read((first, last))
        elif selection.around is None:
            points = read((first, last), selection.last)[-selection.last :]
        else:
            half = math.ceil(selection.last / 2)
            before = read((first, min(last, selection.around - 1)), half)[-half:]
            after = read((max(first, selection.around), last), half, "ASC")[:half]
            points = np.concatenate([before, after])
        return cls(scenario, metric, tool, series, points)

    @classmethod
    def newest_of_each(cls, project: Project, last: int) -> list[Self]:
        """Returns every line's `last` points, sorted by scenario and then by metric."""
        series = project.series.in_bulk()
        lines: dict[tuple[str, str, str], dict[int, Series]] = {}
        for each in series.values():
            lines.setdefault((each.scenario, each.metric, each.tool), {})[each.id] = each
        keys = sorted(lines, key=lambda key: (key[0], metric_order(key[1]), key[2]))
        line_of = {own: place for place, key in enumerate(keys) for own in lines[key]}
        points = read_points(project.id, series, most=last)
        places = _looked_up(points["series"], line_of)
        order = np.argsort(places, kind="stable")
        parts = np.split(points[order], np.searchsorted(places[order], range(1, len(keys))))
        found = (cls(*key, lines[key], own[-last:]) for key, own in zip(keys, parts, strict=False))
        return [line for line in found if len(line.points)]

    @property
    def is_imported(self) -> bool:
        return all(each.is_imported for each in self.series.values())

    @property
    def is_watched(self) -> bool:
        has_threshold = any(each.threshold for each in self.series.values())
        return has_threshold or bool(self.points["watched"].any())

    @property
    def is_fraction(self) -> bool:
        """A fraction's changes are differences, not ratios."""
        return is_metric(self.metric) and metric_named(self.metric).unit.changes_by_difference

    def without_drift(self) -> tuple[NDArray[np.float64], NDArray[np.intp]]:
        """Each point's level, and the number of the chain of pairs that it rests on.

        A level is the base's, moved by the change that their paired rounds measured. That holds
        on any machine, but only for its own workload. A point that no pair links to an earlier
        one starts a new chain, at its measured value.
        """
        places = np.arange(len(self.points))
        parents, changes = self._links()
        combine = np.add if self.is_fraction else np.multiply
        moves = changes if self.is_fraction else 1 + changes
        # Each pass doubles how far back every point reaches, until all reach their chain's start.
        while ((further := parents[parents]) != parents).any():
            parents, moves = further, combine(moves, moves[parents])
        chains = np.cumsum(parents == places)[parents] - 1
        return combine(self.points["value"][parents], moves), chains

    def _links(self) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
        """Each point's base and its change from it. A chain's first point is its own base."""
        points, places = self.points, np.arange(len(self.points))
        workloads = sorted({each.workload for each in self.series.values()})
        numbers = {key: workloads.index(each.workload) for key, each in self.series.items()}
        workload = _looked_up(points["series"], numbers)
        own, wanted = (points[field] * len(workloads) + workload for field in ("commit", "base"))
        known, firsts = np.unique(own, return_index=True)
        first = firsts[np.searchsorted(known, own)]
        base = firsts[np.searchsorted(known, wanted).clip(max=len(known) - 1)]
        # A commit has a second point where it was measured again, on another machine.
        paired = (first == places) & (own[base] == wanted) & (base < places)
        paired &= ~np.isnan(points["change"])
        return np.where(paired, base, first), np.where(paired, points["change"], 0)


def series_of(
    project: Project, scenario: str, metric: str, tool: str = "", depth: int | None = None
) -> tuple[str, dict[int, Series]]:
    """A line's tool and series. By default, the tool that Tailwatch last ran, as of `depth`."""
    own = project.series.filter(scenario=scenario)
    series = own.filter(metric=metric).in_bulk() or _by_short_name(own, metric)
    tools = sorted({each.tool for each in series.values()})
    if not tool and len(tools) > 1:
        newest = read_points(project.id, series, (0, MAX_DEPTH if depth is None else depth), 1)
        ranked = sorted((series[key] for key in newest["series"]), key=lambda s: not s.is_imported)
        tool = ranked[-1].tool if ranked else ""
    tool = tool or next(iter(tools), OWN_TOOL)
    return tool, {key: each for key, each in series.items() if each.tool == tool}


def _by_short_name(series: QuerySet[Series], metric: str) -> dict[int, Series]:
    """A benchmark's package or file may be left out, if no other has that name."""
    found = [
        each for each in series.filter(metric__endswith=metric) if metric in spellings(each.metric)
    ]
    return {each.id: each for each in found} if len({each.metric for each in found}) == 1 else {}


def _looked_up(keys: NDArray[np.int64], table: Mapping[int, int]) -> NDArray[np.int64]:
    known = sorted(table)
    return np.array([table[key] for key in known], np.int64)[np.searchsorted(known, keys)]
