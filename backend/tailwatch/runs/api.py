from django.db import transaction
from django.db.models import QuerySet
from django.http import HttpRequest
from ninja import Router, Status
from ninja.errors import HttpError
from ninja.pagination import paginate

from tailwatch.accounts.callers import ANYONE
from tailwatch.errors import TailwatchError
from tailwatch.projects.access import project_for, require_role, visible_row
from tailwatch.projects.models import Role
from tailwatch.runs.models import Backfill, Comparison, Run, RunCause
from tailwatch.runs.queue import cancel, cancel_queued, enqueue, retry
from tailwatch.runs.schemas import (
    BackfillOut,
    ComparisonOut,
    Log,
    NewBackfill,
    NewRun,
    RunBrief,
    RunOut,
    ScenarioTrials,
    trials_by_scenario,
)

router = Router(tags=["runs"])

MAX_BACKFILL_RUNS = 1000


@router.get("/projects/{name}/runs", response=list[RunBrief], auth=ANYONE)
@paginate
def list_runs(request: HttpRequest, name: str) -> QuerySet[Run]:
    """Newest first."""
    runs = project_for(request, name).runs
    return runs.select_related("base", "head", "trigger", "pull_request").order_by("-id")


@router.post("/projects/{name}/runs", response={201: RunOut})
def create_run(request: HttpRequest, name: str, body: NewRun) -> Status[Run]:
    project = project_for(request, name, Role.MAINTAINER)
    watched = f"refs/heads/{project.branch}"
    base = {"base_ref": body.base or (watched if body.merge_base else "")}
    fields = body.as_fields(request) | base | {"merge_base": body.merge_base}
    return Status(201, enqueue(project, RunCause.MANUAL, body.ref or watched, **fields))


@router.post("/projects/{name}/backfill", response={202: BackfillOut})
@transaction.atomic
def start_backfill(request: HttpRequest, name: str, body: NewBackfill) -> Status[Backfill]:
    """Measures past commits of the watched branch, oldest first, behind all other work."""
    project = project_for(request, name, Role.MAINTAINER)
    if body.commits > body.step * MAX_BACKFILL_RUNS:
        least = -(-body.commits // MAX_BACKFILL_RUNS)
        raise TailwatchError(f"That is over {MAX_BACKFILL_RUNS} runs. Take a step of {least}.")
    fields = body.as_fields(request) | {"commits": body.commits, "step": body.step}
    backfill = project.backfills.create(**fields, silent=not body.alert)
    project.wake()
    return Status(202, backfill)


@router.delete("/projects/{name}/backfill", response={204: None})
def stop_backfill(request: HttpRequest, name: str) -> Status[None]:
    """Cancels the runs of backfills that are still queued."""
    project = project_for(request, name, Role.MAINTAINER)
    project.backfills.all().delete()
    cancel_queued(project.runs.filter(cause=RunCause.BACKFILL))
    return Status(204, None)


@router.get("/runs/{int:run_id}", response=RunOut, auth=ANYONE)
def get_run(request: HttpRequest, run_id: int) -> Run:
    return visible_row(request, Run, run_id)


@router.get("/runs/{int:run_id}/log", response=Log)
def get_run_log(request: HttpRequest, run_id: int) -> Log:
    """Not public, since it describes the fleet's machines."""
    return Log.under(_run_for(request, run_id, Role.VIEWER).log_prefix)


def _run_for(request: HttpRequest, run_id: int, needs: Role = Role.MAINTAINER) -> Run:
    run = visible_row(request, Run, run_id)
    require_role(request, run.project, needs)
    return run


@router.post("/runs/{int:run_id}/cancel", response=RunOut)
def cancel_run(request: HttpRequest, run_id: int) -> Run:
    run = _run_for(request, run_id)
    if not cancel(run):
        raise HttpError(409, f"Run {run_id} has already ended.")
    return run


@router.post("/runs/{int:run_id}/retry", response={201: RunOut})
def retry_run(request: HttpRequest, run_id: int) -> Status[Run]:
    """Queues a new run of the same commits."""
    run = _run_for(request, run_id)
    if run.state not in Run.ENDED:
        raise HttpError(409, f"Run {run_id} has not ended. Cancel it first.")
    return Status(201, retry(run))


@router.get("/comparisons/{int:comparison_id}", response=ComparisonOut, auth=ANYONE)
def get_comparison(request: HttpRequest, comparison_id: int) -> Comparison:
    return visible_row(request, Comparison, comparison_id, via="run__project")


@router.get("/comparisons/{int:comparison_id}/trials", response=list[ScenarioTrials], auth=ANYONE)
def get_trials(request: HttpRequest, comparison_id: int) -> list[ScenarioTrials]:
    """Each scenario's latency distributions and rounds, so far."""
    return trials_by_scenario(get_comparison(request, comparison_id).stored_rounds())
