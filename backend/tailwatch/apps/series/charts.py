"""Trends as the dashboard draws them: one in full, or the newest points of each."""

from collections.abc import Iterator, Sequence
from datetime import datetime

import numpy as np
from django.db.models import F
from pydantic import BaseModel, Field

from tailwatch.apps.projects.models import Project
from tailwatch.apps.series.columns import rows_of
from tailwatch.apps.series.lines import Line
from tailwatch.apps.series.marks import Mark, marks_on, regressions
from tailwatch.core.metrics.names import metric_named
from tailwatch.core.results.downsample import downsample
from tailwatch.core.results.rounds import Pairing
from tailwatch.core.units import Unit
from tailwatch.core.verdict import Verdict

SUMMARY_POINTS = 50

_SETUP = ("pairing", "machine_class", "workload", "method")


class MetricOut(BaseModel):
    scenario: str
    metric: str
    tool: str = Field(description="What measured it. Two tools' values are never on one line.")
    imported: bool
    label: str
    unit: Unit
    higher_is_better: bool
    watched: bool


class TrendSummary(MetricOut):
    values: list[float] = Field(description=f"The newest {SUMMARY_POINTS}, oldest first.")
    levels: list[float] = Field(description="The same with the machine's drift removed.")
    change: float | None = Field(description="Of the level, along the newest chain of pairs.")
    open_findings: int


class ChartPoint(BaseModel):
    depth: int = Field(description="The commit's place in git order.")
    sha: str
    subject: str
    author_name: str
    committed_at: datetime
    comparison_id: int | None
    value: float
    low: float | None
    high: float | None
    change: float | None = Field(description="Against the base that it was paired with.")
    verdict: Verdict | None
    level: float = Field(description="The value with the machine's drift removed.")
    chain: int = Field(description="Levels compare only within one chain of pairs.")
    pairing: Pairing
    machine_class: str
    workload: str
    import_id: int | None = Field(description="In place of a comparison.")
    method: int = Field(description="Raised by a release that measures differently.")


class TrendChart(BaseModel):
    scenario: str
    metric: str
    tool: str
    total: int = Field(description="How many points there were before thinning.")
    points: list[ChartPoint]
    marks: list[Mark]


def summaries(project: Project) -> Iterator[TrendSummary]:
    unresolved = [each for each in regressions(project) if each.is_unresolved]
    for line in Line.newest_of_each(project, SUMMARY_POINTS):
        levels, chains = line.without_drift()
        yield TrendSummary(
            scenario=line.scenario,
            metric=line.metric,
            tool=line.tool,
            imported=line.is_imported,
            **vars(metric_named(line.metric)),
            watched=line.is_watched,
            values=line.points["value"].tolist(),
            levels=levels.tolist(),
            change=_change(line, levels[chains == chains[-1]].tolist()),
            open_findings=sum(
                (line.scenario, line.metric) in each.metrics and each.shares_tool_with(line)
                for each in unresolved
            ),
        )


def _change(line: Line, levels: Sequence[float]) -> float | None:
    if len(levels) < 2:
        return None
    if line.is_fraction:
        return levels[-1] - levels[0]
    return levels[-1] / levels[0] - 1 if levels[0] else None


def chart(project: Project, line: Line, most: int | None) -> TrendChart:
    """Drift is removed before thinning, since every pair is a link in the chain."""
    columns, marks = line.points, marks_on(project, line)
    levels, chains = line.without_drift()
    depths = [mark.depth for mark in marks if mark.finding_id]
    found = np.searchsorted(columns["depth"], depths).tolist()
    steps = [*found, *(index - 1 for index in found if index)]
    kept = downsample([columns["value"], levels], most or len(levels), steps)
    places = dict(zip(columns["id"][kept].tolist(), kept, strict=True))
    facts = rows_of(places).values(
        *("id", "series_id", "depth", "comparison_id", "value", "low", "high", "change", "verdict"),
        import_id=F("source_id"),
        **{
            name: F(f"commit__{name}") for name in ("sha", "subject", "author_name", "committed_at")
        },
    )
    setups = {
        key: {name: getattr(each, name) for name in _SETUP} for key, each in line.series.items()
    }
    points = []
    for point in sorted(facts, key=lambda each: places[each["id"]]):
        index = places[point["id"]]
        derived = {"level": levels.item(index), "chain": chains.item(index)}
        derived |= setups[point["series_id"]]
        points.append({**point, **derived, "verdict": point["verdict"] or None})
    about = {"scenario": line.scenario, "metric": line.metric, "tool": line.tool}
    return TrendChart.model_validate(
        about | {"total": len(levels), "points": points, "marks": marks}
    )
