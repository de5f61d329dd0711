from datetime import datetime

from django.db.models import QuerySet
from django.http import HttpRequest
from ninja import Router, Schema
from ninja.pagination import paginate
from pydantic import Field

from tailwatch.alerts.models import ChannelKind, DeliveryEvent, DeliveryState
from tailwatch.findings.models import Finding, FindingState
from tailwatch.projects.access import project_for, visible_row
from tailwatch.projects.schemas import CommitOut
from tailwatch.results.comparison import Culprit

router = Router(tags=["findings"])


class DeliveryOut(Schema):
    channel: ChannelKind = Field(alias="channel.kind")
    event: DeliveryEvent
    state: DeliveryState
    attempts: int
    error: str
    sent_at: datetime | None


class FindingBrief(Schema):
    id: int
    url: str
    project: str = Field(alias="project.name")
    state: FindingState
    summary: str
    commit: CommitOut
    last_good: CommitOut
    fixed_by: CommitOut | None
    comparison_id: int
    culprit: Culprit
    created_at: datetime


class FindingOut(FindingBrief):
    run_id: int = Field(alias="comparison.run_id")
    deliveries: list[DeliveryOut]


@router.get("/projects/{name}/findings", response=list[FindingBrief])
@paginate
def list_findings(request: HttpRequest, name: str) -> QuerySet[Finding]:
    """Newest first."""
    findings = project_for(request, name).findings
    return findings.select_related("commit", "last_good", "fixed_by").order_by("-id")


@router.get("/findings/{int:finding_id}", response=FindingOut)
def get_finding(request: HttpRequest, finding_id: int) -> Finding:
    return visible_row(request, Finding, finding_id)
