"""Who may do what in a project. What a user may not see does not exist for them."""

import re
from typing import TypeVar

from django.db import models
from django.http import HttpRequest
from ninja.errors import HttpError

from tailwatch.accounts.tokens import caller
from tailwatch.projects.models import NAME_PATTERN, Project, Role

Row = TypeVar("Row", bound=models.Model)


def visible_projects(request: HttpRequest) -> models.QuerySet[Project]:
    user = caller(request)
    projects = Project.objects.all()
    return projects if user.is_superuser else projects.filter(memberships__user=user)


def project_for(request: HttpRequest, name: str, needs: Role = Role.VIEWER) -> Project:
    user = caller(request)
    valid = re.fullmatch(NAME_PATTERN, name)
    project = visible_projects(request).filter(name=name).first() if valid else None
    if project is None:
        raise HttpError(404, f"There is no project {name!r}.")
    enough = Role.values[Role.values.index(needs) :]
    if not user.is_superuser and not project.memberships.filter(user=user, role__in=enough):
        raise HttpError(403, f"This needs the role {needs} in {name}.")
    return project


def visible_row(request: HttpRequest, model: type[Row], row_id: int, via: str = "project") -> Row:
    rows = model._default_manager.filter(pk=row_id, **{f"{via}__in": visible_projects(request)})
    if row := rows.first():
        return row
    raise HttpError(404, f"There is no {model._meta.verbose_name} {row_id}.")
