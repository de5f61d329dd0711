"""The API under /api/v1. Every error is `{"detail": TEXT}`."""

from importlib import import_module
from pkgutil import iter_modules

from django.core.exceptions import RequestDataTooBig
from django.http import HttpRequest, HttpResponse
from ninja import NinjaAPI
from ninja.errors import ValidationError
from ninja.operation import Operation

from tailwatch.api import routes
from tailwatch.api.auth import SIGNED_IN
from tailwatch.api.storage_errors import explain_storage_errors
from tailwatch.core.errors import TailwatchError
from tailwatch.core.validation import explain


class Api(NinjaAPI):
    def get_openapi_operation_id(self, operation: Operation) -> str:
        # Generated clients name their methods after this, so it must not depend on a module's path.
        return operation.view_func.__name__


# The interactive docs are off, since they load scripts from another host.
api = Api(title="Tailwatch", version="1", auth=SIGNED_IN, docs_url=None)
for module in iter_modules(routes.__path__):
    api.add_router("", import_module(f"{routes.__name__}.{module.name}").router)
explain_storage_errors(api)


@api.exception_handler(TailwatchError)
def refused(request: HttpRequest, error: Exception) -> HttpResponse:
    return api.create_response(request, {"detail": str(error)}, status=422)


@api.exception_handler(ValidationError)
def invalid(request: HttpRequest, error: ValidationError) -> HttpResponse:
    # A path starts with where the value came from, and for a body with the view's name for it.
    details = (each | {"loc": each["loc"][2:] or each["loc"][1:]} for each in error.errors)
    return api.create_response(request, {"detail": explain(details)}, status=422)


@api.exception_handler(RequestDataTooBig)
def too_big(request: HttpRequest, error: Exception) -> HttpResponse:
    return api.create_response(request, {"detail": "The body is over 1 MiB."}, status=413)
