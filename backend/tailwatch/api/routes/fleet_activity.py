"""What a fleet is doing, and what that has cost."""

from datetime import datetime, timedelta
from uuid import UUID

from django.db.models import Q
from django.http import HttpRequest
from ninja import Router, Schema
from pydantic import Field

from tailwatch.api.routes.fleets import get_fleet
from tailwatch.api.schemas.fleets import CheckOut
from tailwatch.api.schemas.runs import RunBrief
from tailwatch.apps.fleets.usage import month_start, usage_so_far
from tailwatch.apps.runs.models import Run, RunState

router = Router(tags=["fleets"])

MAX_QUEUE_SHOWN = 20


class Spending(Schema):
    time: datetime
    vm_hours: float
    cost: float | None


class HoldingRun(RunBrief):
    lease_id: UUID | None


class FleetActivity(Schema):
    running: list[HoldingRun]
    queue: list[RunBrief] = Field(description=f"The next {MAX_QUEUE_SHOWN}, in order.")
    queued: int
    spending: list[Spending] = Field(description="This month's total at each midnight, and now.")
    month_ends_at: datetime
    last_check: CheckOut | None


@router.get("/fleets/{name}/activity", response=FleetActivity)
def get_fleet_activity(request: HttpRequest, name: str) -> dict[str, object]:
    """Returns the runs that are using a fleet or waiting for it, and its spending this month."""
    fleet = get_fleet(request, name)
    runs = Run.objects.select_related("project", "base", "head", "trigger", "pull_request")
    queue = runs.filter(Q(fleet=fleet) | Q(fleet=None, project__fleet=fleet), state=RunState.QUEUED)
    return {
        "running": runs.filter(lease__fleet=fleet).exclude(state__in=Run.ENDED).order_by("id"),
        "queue": queue.order_by("-priority", "id")[:MAX_QUEUE_SHOWN],
        "queued": queue.count(),
        "spending": [{"time": time, **vars(used)} for time, used in usage_so_far(fleet).items()],
        "month_ends_at": (month_start() + timedelta(days=31)).replace(day=1),
        "last_check": fleet.checks.order_by("id").last(),
    }
