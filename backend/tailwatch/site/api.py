"""The API under /api/v1. Every error is `{"detail": TEXT}`."""

from django.core.exceptions import RequestDataTooBig
from django.http import HttpRequest, HttpResponse
from ninja import NinjaAPI
from ninja.errors import ValidationError
from ninja.security import SessionAuth

from tailwatch.accounts import api as accounts
from tailwatch.accounts.tokens import TokenAuth
from tailwatch.errors import TailwatchError
from tailwatch.findings import api as findings
from tailwatch.fleets import api as fleets
from tailwatch.projects import api as projects
from tailwatch.runs import api as runs
from tailwatch.series import api as series

# The interactive docs are off, since they load scripts from another host.
api = NinjaAPI(title="Tailwatch", version="1", auth=[TokenAuth(), SessionAuth()], docs_url=None)
for app in (accounts, projects, fleets, runs, series, findings):
    api.add_router("", app.router)


@api.exception_handler(TailwatchError)
def refused(request: HttpRequest, error: Exception) -> HttpResponse:
    return api.create_response(request, {"detail": str(error)}, status=422)


@api.exception_handler(ValidationError)
def invalid(request: HttpRequest, error: ValidationError) -> HttpResponse:
    causes = (
        f"{'.'.join(map(str, each['loc'][2:] or each['loc'][1:]))}: "
        + each["msg"].removeprefix("Value error, ")
        for each in error.errors
    )
    return api.create_response(request, {"detail": "; ".join(causes)}, status=422)


@api.exception_handler(RequestDataTooBig)
def too_big(request: HttpRequest, error: Exception) -> HttpResponse:
    return api.create_response(request, {"detail": "The body is over 1 MiB."}, status=413)
