from django.db import IntegrityError, transaction
from django.db.models import QuerySet
from django.http import HttpRequest
from ninja import Router, Status
from ninja.errors import HttpError
from ninja.pagination import paginate

from tailwatch.accounts.tokens import caller
from tailwatch.alerts.models import Channel
from tailwatch.errors import TailwatchError
from tailwatch.fleets.models import Fleet
from tailwatch.git import GitError, remote_branches
from tailwatch.projects.access import project_for, visible_projects
from tailwatch.projects.models import Commit, Project, Role
from tailwatch.projects.schemas import NewProject, ProjectChanges, ProjectOut

router = Router(tags=["projects"])


@router.get("/projects", response=list[ProjectOut])
@paginate
def list_projects(request: HttpRequest) -> QuerySet[Project]:
    return visible_projects(request).select_related("tip", "baseline", "fleet").order_by("name")


@router.post("/projects", response={201: ProjectOut})
def create_project(request: HttpRequest, body: NewProject) -> Status[Project]:
    """For the installation's administrators, since a repository's spec runs commands."""
    if not caller(request).is_superuser:
        raise HttpError(403, "Only an administrator of the installation can add a project.")
    project = Project(
        **body.model_dump(exclude={"branch", "fleet", "slack", "emails"}),
        branch=_branch_to_watch(body.repository, body.branch),
        fleet=_fleet_named(body.fleet),
    )
    project.stored_spec()
    try:
        with transaction.atomic():
            project.save()
            for kind, addresses in (("slack", body.slack), ("email", body.emails)):
                for address in dict.fromkeys(addresses):
                    Channel.objects.create(project=project, kind=kind, address=address)
            project.wake()
    except IntegrityError:
        raise HttpError(409, f"There is already a project {body.name!r}.") from None
    return Status(201, project)


@router.get("/projects/{name}", response=ProjectOut)
def get_project(request: HttpRequest, name: str) -> Project:
    return project_for(request, name)


@router.patch("/projects/{name}", response=ProjectOut)
def change_project(request: HttpRequest, name: str, body: ProjectChanges) -> Project:
    project = project_for(request, name, Role.ADMINISTRATOR)
    changes = body.model_dump(exclude_none=True)
    if body.fleet:
        if not caller(request).is_superuser:
            raise HttpError(403, "Only an administrator of the installation can choose a fleet.")
        changes["fleet"] = _fleet_named(body.fleet)
    if body.baseline:
        changes["baseline"] = _measured_commit(project, body.baseline)
    with transaction.atomic():
        project.store(**changes)
        project.stored_spec()
    return project


def _fleet_named(name: str) -> Fleet:
    if fleet := Fleet.local() if name == "local" else Fleet.objects.filter(name=name).first():
        return fleet
    raise TailwatchError(f"There is no fleet {name!r}. `tailwatch fleet list` shows them.")


def _branch_to_watch(repository: str, wanted: str | None) -> str:
    try:
        default, branches = remote_branches(repository)
    except GitError as error:
        raise TailwatchError(f"Cannot read the repository: {error}") from error
    branch = wanted or default or (branches[0] if len(branches) == 1 else None)
    if not branches:
        raise TailwatchError("The repository has no commits yet. Push one first.")
    if branch is None or branch not in branches:
        problem = f"has no branch {branch!r}" if branch else "has no default branch"
        raise TailwatchError(f"The repository {problem}. It has: {', '.join(branches[:20])}")
    return branch


def _measured_commit(project: Project, prefix: str) -> Commit:
    measured = Commit.objects.filter(project=project, measured=True, on_branch=True)
    found = list(measured.filter(sha__startswith=prefix)[:2])
    if len(found) != 1:
        raise TailwatchError(f"{prefix} must name exactly one measured commit of the branch.")
    return found[0]
