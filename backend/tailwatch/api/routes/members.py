"""Who has which role in a project."""

from django.db.models import QuerySet
from django.http import HttpRequest
from ninja import Router, Schema
from ninja.errors import HttpError
from ninja.pagination import paginate
from pydantic import Field

from tailwatch.api.permissions import project_for
from tailwatch.api.routes.users import user_named
from tailwatch.apps.common.fields import Body
from tailwatch.apps.projects.models import Membership, Role

router = Router(tags=["projects"])


class Grant(Body):
    role: Role


class MemberOut(Schema):
    username: str = Field(alias="user.username")
    role: Role


@router.get("/projects/{name}/members", response=list[MemberOut])
@paginate
def list_members(request: HttpRequest, name: str) -> QuerySet[Membership]:
    """Lists a project's members and their roles."""
    members = project_for(request, name, Role.VIEWER).memberships
    return members.select_related("user").order_by("user__username")


@router.put("/projects/{name}/members/{username}", response=MemberOut)
def set_member(request: HttpRequest, name: str, username: str, body: Grant) -> Membership:
    """Adds a user to a project, or changes their role in it."""
    members = project_for(request, name, Role.ADMINISTRATOR).memberships
    return members.update_or_create(user=user_named(username), defaults={"role": body.role})[0]


@router.delete("/projects/{name}/members/{username}", response={204: None})
def remove_member(request: HttpRequest, name: str, username: str) -> None:
    """Removes a user from a project."""
    members = project_for(request, name, Role.ADMINISTRATOR).memberships
    if not members.filter(user=user_named(username)).delete()[0]:
        raise HttpError(404, f"{username} has no role in {name}.")
