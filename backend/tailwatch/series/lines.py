"""A line: every series of one scenario and metric, read as one along the branch."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

from django.contrib.postgres.expressions import ArraySubquery
from django.db.models import BigIntegerField, Func, OuterRef, QuerySet

from tailwatch.projects.models import Project
from tailwatch.results.metrics import METRICS
from tailwatch.results.units import Unit
from tailwatch.series.models import Point, Series


class Row(NamedTuple):
    """A point. Building a model for each would take most of a long line's time."""

    depth: int
    id: int
    series_id: int
    commit_id: int
    base_id: int | None
    comparison_id: int
    value: float
    low: float | None
    high: float | None
    change: float | None
    verdict: str


_COLUMNS = ["comparison__base_id" if name == "base_id" else name for name in Row._fields]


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
    rows: Sequence[Row]
    """In git order."""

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
        return cls(scenario, metric, series, rows)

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
        lines: dict[tuple[str, str], list[Row]] = {}
        for row in rows:
            own = series[row.series_id]
            lines.setdefault((own.scenario, own.metric), []).append(row)
        keys = sorted(lines, key=lambda key: (key[0], list(METRICS).index(key[1])))
        return [cls(*key, series, lines[key][-last:]) for key in keys]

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
        workloads = {key: series.workload for key, series in self.series.items()}
        known: dict[tuple[str, int | None], tuple[float, int]] = {}
        levels, chains, started, is_fraction = [], [], 0, self.is_fraction
        for row in self.rows:
            workload, change = workloads[row.series_id], row.change
            # A commit has a second point where it was measured again, on another machine.
            if (own := known.get((workload, row.commit_id))) is None:
                base = known.get((workload, row.base_id))
                if base is None or change is None:
                    own, started = (row.value, started), started + 1
                else:
                    own = base[0] + change if is_fraction else base[0] * (1 + change), base[1]
                known[workload, row.commit_id] = own
            levels.append(own[0])
            chains.append(own[1])
        return levels, chains


def _rows(points: QuerySet[Point]) -> list[Row]:
    return sorted(map(Row._make, points.values_list(*_COLUMNS)))
