"""The API under /api/v1. Every error is `{"detail": TEXT}`."""

from django.core.exceptions import RequestDataTooBig
from django.http import HttpRequest, HttpResponse
from ninja import NinjaAPI
from ninja.errors import ValidationError

from tailwatch.accounts import api as accounts
from tailwatch.accounts import token_api, user_api
from tailwatch.accounts.callers import SIGNED_IN
from tailwatch.alerts import api as alerts
from tailwatch.errors import TailwatchError
from tailwatch.findings import api as findings
from tailwatch.fleets import activity_api
from tailwatch.fleets import api as fleets
from tailwatch.forges import api as forges
from tailwatch.imports import api as imports
from tailwatch.prebuilt import api as prebuilt
from tailwatch.profiles import api as profiles
from tailwatch.projects import api as projects
from tailwatch.projects import member_api, secret_api, setup_api
from tailwatch.runs import api as runs
from tailwatch.runs import comparison_api
from tailwatch.series import api as series
from tailwatch.storage.replies import explain_storage_errors
from tailwatch.triggers import api as triggers

# The interactive docs are off, since they load scripts from another host.
api = NinjaAPI(title="Tailwatch", version="1", auth=SIGNED_IN, docs_url=None)
for app in (
    *(accounts, token_api, user_api, projects, member_api, secret_api, prebuilt, triggers, forges),
    *(setup_api, fleets, activity_api, runs, comparison_api, series, findings, alerts, imports),
    profiles,
):
    api.add_router("", app.router)
explain_storage_errors(api)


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
