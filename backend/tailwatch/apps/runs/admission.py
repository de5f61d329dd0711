"""Lets what is queued onto leases, as each fleet has room and budget."""

import logging
from collections.abc import Iterator

from django.db import OperationalError, transaction
from django.db.models import QuerySet
from django.db.models.functions import Coalesce
from django.utils import timezone
from psycopg.errors import DeadlockDetected, LockNotAvailable

from tailwatch.apps.fleets.models import CheckState, Fleet, FleetCheck, Lease, LeaseState
from tailwatch.apps.fleets.usage import over_budget
from tailwatch.apps.runs.models import Run, RunState

logger = logging.getLogger(__name__)

_FLEET = Coalesce("fleet", "project__fleet")


def _queued_runs() -> QuerySet[Run]:
    return Run.objects.filter(state=RunState.QUEUED, awaits_artifact=False)


def admit_runs() -> None:
    checks = FleetCheck.objects.filter(state=CheckState.QUEUED)
    wanted = _queued_runs().values_list(_FLEET, flat=True).union(checks.values_list("fleet"))
    for fleet_id in wanted:
        try:
            with transaction.atomic():
                # The lock makes counting leases and taking one a single act.
                _admit(Fleet.objects.select_for_update(no_key=True).get(id=fleet_id))
        except OperationalError as error:
            if not isinstance(error.__cause__, LockNotAvailable | DeadlockDetected):
                raise
            # The scheduler comes back to it, and no other fleet has to wait.
            logger.warning("Fleet %s admits nothing for now: %s", fleet_id, error)


def _admit(fleet: Fleet) -> None:
    checks = fleet.checks.filter(state=CheckState.QUEUED)
    runs = _queued_runs().alias(runs_on=_FLEET).filter(runs_on=fleet.id)
    places = _Places(fleet, set(runs.values_list("project", flat=True).distinct()))
    if spent := over_budget(fleet):
        reason = f"Held back: {spent}."
        while places.give_back_an_idle_one():
            pass
    else:
        # Only so many can get a place, now or when a lease has been destroyed.
        most = fleet.max_leases
        waiting: list[Run | FleetCheck] = [
            *checks.order_by("id")[:most],
            *runs.order_by("-priority", "id")[:most],
        ]
        for each in waiting:
            places.offer(each)
        reason = places.why_full()
    for queued in (checks, runs):
        queued.exclude(progress=reason).update(progress=reason)


class _Places:
    def __init__(self, fleet: Fleet, waiting_projects: set[int]) -> None:
        self._fleet = fleet
        live = list(fleet.live_leases())
        self._room = fleet.max_leases - len(live)
        self._stuck = sum(lease.stuck for lease in live)
        self._going = sum(lease.is_over and not lease.stuck for lease in live)
        idle = [lease for lease in live if lease.idle_since and not lease.is_over]
        self._idle = sorted(
            idle, key=lambda each: (each.project_id in waiting_projects, each.idle_since)
        )

    def offer(self, waiting: Run | FleetCheck) -> None:
        """In order of priority, so that a warm lease lets no run pass one that came before it."""
        if not waiting.lock(state=waiting.state):
            return
        project_id = waiting.project_id if isinstance(waiting, Run) else None
        warm = self._warm_for(waiting) if isinstance(waiting, Run) else iter(())
        if lease := next(warm, None):
            _hand_over(lease, waiting)
        elif self._room > 0:
            self._room -= 1
            _hand_over(Lease.reserve(self._fleet, project_id), waiting)
        elif self._going or self.give_back_an_idle_one():
            self._going -= 1

    def give_back_an_idle_one(self) -> bool:
        while self._idle:
            if self._idle.pop(0).end_idling(release=True):
                self._going += 1
                return True
        return False

    def why_full(self) -> str:
        name, most = self._fleet.name, self._fleet.max_leases
        if not most:
            return f"Held back: the fleet {name} is paused."
        stuck = f", and {self._stuck} cannot be destroyed" if self._stuck else ""
        return f"Waiting for a lease: the fleet {name} allows {most} at once{stuck}."

    def _warm_for(self, run: Run) -> Iterator[Lease]:
        if run.from_fork:  # Its lease is used once, by nobody else.
            return
        # What a run repeats must not come from the same machines a second time.
        used = set()
        if run.is_repeat and run.parent:
            repeats = run.parent.follow_ups.filter(kind__in=Run.REPEATS)
            used = {run.parent.lease_id, *repeats.values_list("lease", flat=True)}
        for lease in list(self._idle):
            sound = lease.is_fresh and lease.state != LeaseState.FAILED
            if lease.project_id == run.project_id and sound and lease.id not in used:
                self._idle.remove(lease)
                if lease.end_idling(release=False):
                    yield lease


def _hand_over(lease: Lease, waiting: Run | FleetCheck) -> None:
    lease.store(log_prefix=waiting.log_prefix)
    if isinstance(waiting, Run):
        waiting.store(state=RunState.PREPARING, leased_at=timezone.now())
    else:
        waiting.store(state=CheckState.PROVISIONING)
    waiting.store(lease=lease, progress="")
    waiting.wake()
