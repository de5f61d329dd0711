"""Lines as the dashboard draws them: one in full, or the newest stretch of each."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Any

from pydantic import BaseModel, Field

from tailwatch.projects.models import Commit, Project
from tailwatch.results.metrics import METRICS
from tailwatch.results.rounds import Pairing
from tailwatch.results.thinning import thin
from tailwatch.results.units import Unit
from tailwatch.series.lines import Line
from tailwatch.series.marks import Mark, marks_on, regressions
from tailwatch.stats.verdict import Verdict

SUMMARY_POINTS = 50


class MetricOut(BaseModel):
    scenario: str
    metric: str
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
    comparison_id: int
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


class TrendChart(BaseModel):
    scenario: str
    metric: str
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
            **vars(METRICS[line.metric]),
            watched=any(row.verdict for row in line.rows),
            values=[row.value for row in line.rows],
            levels=levels,
            change=_change(line, levels[chains.index(chains[-1]) :]),
            open_findings=sum((line.scenario, line.metric) in each.metrics for each in unresolved),
        )


def _change(line: Line, levels: Sequence[float]) -> float | None:
    if len(levels) < 2:
        return None
    if line.is_fraction:
        return levels[-1] - levels[0]
    return levels[-1] / levels[0] - 1 if levels[0] else None


def chart(project: Project, line: Line, most: int | None) -> TrendChart:
    """Drift is removed before thinning, since every pair is a link in the chain."""
    rows, marks = line.rows, marks_on(project, line)
    levels, chains = line.without_drift()
    depths = [row.depth for row in rows]
    found = [bisect_left(depths, mark.depth) for mark in marks if mark.finding_id]
    steps = [*found, *(index - 1 for index in found if index)]
    kept = thin([[row.value for row in rows], levels], most or len(rows), steps)
    commits = _commits(project, [rows[index].commit_id for index in kept])
    setups = {
        key: {name: getattr(series, name) for name in ("pairing", "machine_class", "workload")}
        for key, series in line.series.items()
    }
    points = [
        rows[index]._asdict()
        | commits[rows[index].commit_id]
        | setups[rows[index].series_id]
        | {"verdict": rows[index].verdict or None, "level": levels[index], "chain": chains[index]}
        for index in kept
    ]
    about = {"scenario": line.scenario, "metric": line.metric, "total": len(rows)}
    return TrendChart.model_validate(about | {"points": points, "marks": marks})


def _commits(project: Project, ids: list[int]) -> dict[int, dict[str, Any]]:
    commits = Commit.objects.filter(project=project, id__in=ids)
    facts = commits.values("id", "sha", "subject", "author_name", "committed_at")
    return {each["id"]: dict(each) for each in facts}
