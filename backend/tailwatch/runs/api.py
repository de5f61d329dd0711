from django.db.models import QuerySet
from django.http import HttpRequest
from ninja import Router, Status
from ninja.errors import HttpError
from ninja.pagination import paginate

from tailwatch.projects.access import project_for, visible_row
from tailwatch.projects.models import Role
from tailwatch.runs.models import Comparison, Run, RunTrigger
from tailwatch.runs.queue import cancel, enqueue, retry
from tailwatch.runs.schemas import (
    ComparisonOut,
    Log,
    NewRun,
    RunBrief,
    RunOut,
    ScenarioTrials,
    trials_by_scenario,
)

router = Router(tags=["runs"])


@router.get("/projects/{name}/runs", response=list[RunBrief])
@paginate
def list_runs(request: HttpRequest, name: str) -> QuerySet[Run]:
    """Newest first."""
    return project_for(request, name).runs.select_related("base", "head").order_by("-id")


@router.post("/projects/{name}/runs", response={201: RunOut})
def create_run(request: HttpRequest, name: str, body: NewRun) -> Status[Run]:
    project = project_for(request, name, Role.MAINTAINER)
    ref = body.ref or f"refs/heads/{project.branch}"
    return Status(201, enqueue(project, RunTrigger.MANUAL, ref, base_ref=body.base or ""))


@router.get("/runs/{int:run_id}", response=RunOut)
def get_run(request: HttpRequest, run_id: int) -> Run:
    return visible_row(request, Run, run_id)


@router.get("/runs/{int:run_id}/log", response=Log)
def get_run_log(request: HttpRequest, run_id: int) -> Log:
    return Log.under(visible_row(request, Run, run_id).log_prefix)


def _run_to_change(request: HttpRequest, run_id: int) -> Run:
    run = visible_row(request, Run, run_id)
    project_for(request, run.project.name, Role.MAINTAINER)
    return run


@router.post("/runs/{int:run_id}/cancel", response=RunOut)
def cancel_run(request: HttpRequest, run_id: int) -> Run:
    run = _run_to_change(request, run_id)
    if not cancel(run):
        raise HttpError(409, f"Run {run_id} has already ended.")
    return run


@router.post("/runs/{int:run_id}/retry", response={201: RunOut})
def retry_run(request: HttpRequest, run_id: int) -> Status[Run]:
    """Queues a new run of the same commits."""
    run = _run_to_change(request, run_id)
    if run.state not in Run.ENDED:
        raise HttpError(409, f"Run {run_id} has not ended. Cancel it first.")
    return Status(201, retry(run))


@router.get("/comparisons/{int:comparison_id}", response=ComparisonOut)
def get_comparison(request: HttpRequest, comparison_id: int) -> Comparison:
    return visible_row(request, Comparison, comparison_id, via="run__project")


@router.get("/comparisons/{int:comparison_id}/trials", response=list[ScenarioTrials])
def get_trials(request: HttpRequest, comparison_id: int) -> list[ScenarioTrials]:
    """Each scenario's latency distributions and rounds, so far."""
    return trials_by_scenario(get_comparison(request, comparison_id).stored_rounds())
