from collections.abc import Sequence

from django.db.models import Case, Count, Q, When
from django.http import HttpRequest
from ninja import Query, Router, Schema
from pydantic import BaseModel, Field

from tailwatch.accounts.callers import ANYONE
from tailwatch.projects.access import project_for
from tailwatch.projects.schemas import CommitOut
from tailwatch.results.metrics import METRICS
from tailwatch.results.rounds import Pairing
from tailwatch.results.units import Unit
from tailwatch.series.models import Point
from tailwatch.site.schemas import Text
from tailwatch.stats.verdict import Verdict

router = Router(tags=["series"])

MAX_POINTS = 5000


class MetricOut(BaseModel):
    scenario: str
    metric: str
    label: str
    unit: Unit
    higher_is_better: bool
    watched: bool


class TrendQuery(BaseModel):
    scenario: Text
    metric: Text
    limit: int = Field(500, ge=1, le=MAX_POINTS, description="This many of the newest points.")


class PointOut(Schema):
    commit: CommitOut
    comparison_id: int
    value: float
    low: float | None
    high: float | None
    change: float | None
    base: str | None = Field(description="The commit that `change` is relative to.")
    verdict: Verdict | None
    pairing: Pairing = Field(alias="series.pairing")
    machine_class: str = Field(alias="series.machine_class")
    workload: str = Field(alias="series.workload")

    @staticmethod
    def resolve_verdict(point: Point) -> str | None:
        return point.verdict or None


@router.get("/projects/{name}/metrics", response=list[MetricOut], auth=ANYONE)
def list_metrics(request: HttpRequest, name: str) -> list[MetricOut]:
    """Every scenario and metric that has a trend."""
    rows = (
        project_for(request, name)
        .series.values_list("scenario", "metric")
        .annotate(judged=Count("points", filter=Q(points__verdict__in=list(Verdict))))
    )
    return [
        MetricOut(scenario=scenario, metric=metric, watched=judged > 0, **vars(METRICS[metric]))
        for scenario, metric, judged in sorted(
            rows, key=lambda row: (row[0], list(METRICS).index(row[1]))
        )
    ]


@router.get("/projects/{name}/trend", response=list[PointOut], auth=ANYONE)
def get_trend(request: HttpRequest, name: str, query: Query[TrendQuery]) -> Sequence[Point]:
    """In git order. Values are comparable only within one machine class and workload."""
    points = Point.objects.filter(
        series__project=project_for(request, name),
        series__scenario=query.scenario,
        series__metric=query.metric,
        commit__on_branch=True,
    )
    newest = (
        points.select_related("commit", "series")
        .annotate(base=Case(When(change__isnull=False, then="comparison__base__sha")))
        .order_by("-commit__depth", "-id")
    )
    return list(newest[: query.limit])[::-1]
