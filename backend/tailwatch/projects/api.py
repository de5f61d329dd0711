from django.db import IntegrityError, transaction
from django.db.models import QuerySet
from django.http import HttpRequest
from ninja import Router, Status
from ninja.errors import HttpError
from ninja.pagination import paginate

from tailwatch.accounts.callers import ANYONE, require_administrator
from tailwatch.alerts.models import Channel
from tailwatch.errors import TailwatchError
from tailwatch.fleets.models import Fleet
from tailwatch.forges.models import PullRequest
from tailwatch.git import GitError, probe
from tailwatch.projects.access import project_for, visible_projects
from tailwatch.projects.models import Commit, Project, Role
from tailwatch.projects.schemas import NewProject, ProjectChanges, ProjectOut
from tailwatch.remotes import SCP_LIKE
from tailwatch.triggers.models import Event

router = Router(tags=["projects"])

_WAYS_IN = {"repository", "token", "deploy_key", "known_hosts", "branch"}


@router.get("/projects", response=list[ProjectOut], auth=ANYONE)
@paginate
def list_projects(request: HttpRequest) -> QuerySet[Project]:
    return visible_projects(request).select_related("tip", "baseline", "fleet").order_by("name")


@router.post("/projects", response={201: ProjectOut})
def create_project(request: HttpRequest, body: NewProject) -> Status[Project]:
    """For the installation's administrators, since a repository's spec runs commands."""
    require_administrator(request, "add a project")
    project = Project(
        **body.model_dump(exclude={"branch", "fleet", "commits", "slack", "emails"}),
        branch=body.branch or "",
        fleet=Fleet.named(body.fleet),
    )
    project.stored_spec()
    reach(project)
    try:
        with transaction.atomic():
            project.save()
            project.triggers.create(name="push", event=Event.PUSH, commits=body.commits)
            for kind, addresses in (("slack", body.slack), ("email", body.emails)):
                for address in dict.fromkeys(addresses):
                    Channel.objects.create(project=project, kind=kind, address=address)
            project.wake()
    except IntegrityError:
        raise HttpError(409, f"There is already a project {body.name!r}.") from None
    return Status(201, project)


@router.get("/projects/{name}", response=ProjectOut, auth=ANYONE)
def get_project(request: HttpRequest, name: str) -> Project:
    return project_for(request, name)


@router.patch("/projects/{name}", response=ProjectOut)
def change_project(request: HttpRequest, name: str, body: ProjectChanges) -> Project:
    """A new repository address drops the old credentials, which were meant for the old host."""
    project = project_for(request, name, Role.ADMINISTRATOR)
    changes = body.model_dump(exclude_none=True)
    if body.repository:
        require_administrator(request, "change a project's repository")
        changes = {"token": "", "deploy_key": "", "known_hosts": ""} | changes
    if body.spec:
        require_administrator(request, "store a spec, since it runs commands")
    if body.fleet:
        require_administrator(request, "choose a fleet")
        changes["fleet"] = Fleet.named(body.fleet)
    if body.baseline:
        changes["baseline"] = _measured_commit(project, body.baseline)
    for field, value in changes.items():
        setattr(project, field, value)
    project.stored_spec()
    if changes.keys() & _WAYS_IN:
        reach(project)
        changes |= {"branch": project.branch, "known_hosts": project.known_hosts}
    with transaction.atomic():
        project.store(**changes)
        PullRequest.look_at_held(project=project)
        project.wake()
    return project


def reach(project: Project) -> None:
    """Proves the credentials, and settles the branch and the host's key."""
    address = project.repository
    if project.token and not address.startswith(("https://", "http://")):
        raise TailwatchError("A token needs an address that starts with https://.")
    if project.deploy_key and not (address.startswith("ssh://") or SCP_LIKE.match(address)):
        raise TailwatchError("A deploy key needs an SSH address, such as git@host:team/shop.git.")
    try:
        found = probe(project.remote)
    except GitError as error:
        raise TailwatchError(f"Cannot read the repository: {error}") from error
    branches = found.branches
    if not branches:
        raise TailwatchError("The repository has no commits yet. Push one first.")
    branch = project.branch or found.default or (branches[0] if len(branches) == 1 else "")
    if branch not in branches:
        problem = f"has no branch {branch!r}" if branch else "has no default branch"
        raise TailwatchError(f"The repository {problem}. It has: {', '.join(branches[:20])}")
    project.branch, project.known_hosts = branch, found.known_hosts


def _measured_commit(project: Project, prefix: str) -> Commit:
    measured = Commit.objects.filter(project=project, measured=True, on_branch=True)
    found = list(measured.filter(sha__startswith=prefix)[:2])
    if len(found) != 1:
        raise TailwatchError(f"{prefix} must name exactly one measured commit of the branch.")
    return found[0]
