"""What a fleet has used this calendar month (UTC), and whether it may use more."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db.models import Q, QuerySet
from django.utils import timezone

from tailwatch.apps.fleets.models import Fleet, Lease


@dataclass(frozen=True)
class Usage:
    vm_hours: float
    cost: float | None
    """None if no lease had a price."""


def usage_this_month(fleet: Fleet) -> Usage:
    """Counts the time from each apply until its destroy ends, idle time included."""
    start = month_start()
    return _usage([(lease, lease.hours_since(start)) for lease in _leases_since(fleet, start)])


def usage_so_far(fleet: Fleet) -> dict[datetime, Usage]:
    """This month's running total, at each midnight and now."""
    start, now = month_start(), timezone.now()
    totals = [(lease, lease.hours_since(start)) for lease in _leases_since(fleet, start)]
    midnights = (start + timedelta(days=day) for day in range(now.day))
    return {
        time: _usage([(lease, max(0, hours - lease.hours_since(time))) for lease, hours in totals])
        for time in midnights
    } | {now: _usage(totals)}


def month_start() -> datetime:
    return timezone.now().replace(day=1, hour=0, minute=0, second=0, microsecond=0)


def _leases_since(fleet: Fleet, start: datetime) -> QuerySet[Lease]:
    return fleet.leases.filter(Q(destroyed_at=None) | Q(destroyed_at__gt=start)).only(
        "fleet", "requested_at", "destroyed_at", "machines", "hourly_cost"
    )


def _usage(hours: Sequence[tuple[Lease, float]]) -> Usage:
    costs = [h * lease.hourly_cost for lease, h in hours if lease.hourly_cost is not None]
    return Usage(sum(h * lease.machines for lease, h in hours), sum(costs) if costs else None)


def over_budget(fleet: Fleet) -> str:
    """Returns the reason why no run may start, or an empty string."""
    if fleet.monthly_vm_hours is None and fleet.monthly_cost is None:
        return ""
    used, name = usage_this_month(fleet), f"the fleet {fleet.name}"
    if fleet.monthly_vm_hours is not None and used.vm_hours >= fleet.monthly_vm_hours:
        return f"{name} has used its {fleet.monthly_vm_hours:g} VM hours for this month"
    if fleet.monthly_cost is None:
        return ""
    if (used.cost or 0) >= fleet.monthly_cost:
        return f"{name} has reached its cost limit of {fleet.monthly_cost:g} for this month"
    applied = fleet.leases.filter(revision=fleet.revision, outputs__isnull=False)
    if fleet.hourly_cost is None and applied.filter(hourly_cost=None).exists():
        return f"{name} has a cost limit, but no --hourly-cost to count with"
    return ""
