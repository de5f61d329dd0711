"""A line: every series of one scenario and metric, read as one along the branch."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

from django.contrib.postgres.expressions import ArraySubquery
from django.db.models import BigIntegerField, Func, OuterRef, QuerySet

from tailwatch.projects.models import Project
from tailwatch.results.metrics import METRICS
from tailwatch.results.units import Unit
from tailwatch.series.models import Point, Series


class Columns(NamedTuple):
    """Points in git order. An object for each would take most of a long line's time."""

    depths: Sequence[int] = ()
    ids: Sequence[int] = ()
    series_ids: Sequence[int] = ()
    commit_ids: Sequence[int] = ()
    base_ids: Sequence[int | None] = ()
    values: Sequence[float] = ()
    changes: Sequence[float | None] = ()
    verdicts: Sequence[str] = ()


_FIELDS = (
    *("depth", "id", "series_id", "commit_id"),
    *("comparison__base_id", "value", "change", "verdict"),
)
_SERIES_ID = _FIELDS.index("series_id")
_Row = tuple[Any, ...]


@dataclass(frozen=True)
class Stretch:
    """Which points: the `last` so many between two depths, or that many `around` one."""

    first_depth: int | None = None
    last_depth: int | None = None
    around: int | None = None
    last: int | None = None


@dataclass(frozen=True)
class Line:
    scenario: str
    metric: str
    series: Mapping[int, Series]
    points: Columns

    @classmethod
    def read(cls, project: Project, scenario: str, metric: str, stretch: Stretch) -> Self:
        series = project.series.filter(scenario=scenario, metric=metric).in_bulk()
        points = Point.objects.filter(series__in=list(series), commit__on_branch=True)
        if stretch.first_depth is not None:
            points = points.filter(depth__gte=stretch.first_depth)
        if stretch.last_depth is not None:
            points = points.filter(depth__lte=stretch.last_depth)
        if stretch.last is None:
            rows = _rows(points)
        elif stretch.around is None:
            rows = _rows(points.order_by("-depth", "-id")[: stretch.last])
        else:
            half = -(-stretch.last // 2)
            rows = _rows(points.filter(depth__lt=stretch.around).order_by("-depth", "-id")[:half])
            rows += _rows(points.filter(depth__gte=stretch.around).order_by("depth", "id")[:half])
        return cls(scenario, metric, series, _columns(rows))

    @classmethod
    def newest_of_each(cls, project: Project, last: int) -> list[Self]:
        """By scenario, and then in the order of the metrics."""
        newest = Point.objects.filter(series=OuterRef("id"), commit__on_branch=True)
        array = ArraySubquery(newest.order_by("-depth").values("id")[:last])
        ids = project.series.values(
            point=Func(array, function="unnest", output_field=BigIntegerField())
        )
        rows = _rows(Point.objects.filter(id__in=ids))
        series = project.series.in_bulk()
        lines: dict[tuple[str, str], list[_Row]] = {}
        for row in rows:
            own = series[row[_SERIES_ID]]
            lines.setdefault((own.scenario, own.metric), []).append(row)
        keys = sorted(lines, key=lambda key: (key[0], list(METRICS).index(key[1])))
        return [cls(*key, series, _columns(lines[key][-last:])) for key in keys]

    @property
    def is_fraction(self) -> bool:
        """Its changes are then differences, not ratios."""
        return self.metric in METRICS and METRICS[self.metric].unit is Unit.FRACTION

    def without_drift(self) -> tuple[list[float], list[int]]:
        """Each point's level, and the number of the chain of pairs that it rests on.

        A level is the base's, moved by the change that their paired rounds measured. That holds
        on any machine, but only for its own workload. A point that no pair links to an earlier
        one starts a new chain, at its measured value.
        """
        # For each workload, where its commits' first points are.
        places: dict[str, dict[int | None, int]] = {}
        known = {key: places.setdefault(each.workload, {}) for key, each in self.series.items()}
        levels: list[float] = []
        chains: list[int] = []
        started, is_fraction, points = 0, self.is_fraction, self.points
        links = zip(points.series_ids, points.commit_ids, points.base_ids, strict=True)
        for index, (series_id, commit_id, base_id) in enumerate(links):
            base, change = known[series_id].get(base_id), points.changes[index]
            # A commit has a second point where it was measured again, on another machine.
            if (first := known[series_id].setdefault(commit_id, index)) != index:
                level, chain = levels[first], chains[first]
            elif base is None or change is None:
                level, chain, started = points.values[index], started, started + 1
            else:
                level = levels[base] + change if is_fraction else levels[base] * (1 + change)
                chain = chains[base]
            levels.append(level)
            chains.append(chain)
        return levels, chains


def _rows(points: QuerySet[Point]) -> list[_Row]:
    return sorted(points.values_list(*_FIELDS))


def _columns(rows: Sequence[_Row]) -> Columns:
    return Columns(*zip(*rows, strict=True))
