"""The API under /api/v1. Every error is `{"detail": TEXT}`."""

import logging
from contextlib import suppress

from django.core.exceptions import RequestDataTooBig
from django.db import OperationalError
from django.http import HttpRequest, HttpResponse
from ninja import NinjaAPI
from ninja.errors import ValidationError
from ninja.operation import Operation

from tailwatch.adapters.storage.base import CHUNK_BYTES, StoreError, StoreFullError
from tailwatch.api.auth import SIGNED_IN
from tailwatch.core import full_disk
from tailwatch.core.errors import TailwatchError
from tailwatch.core.validation import explain
from tailwatch.discovery import import_all

logger = logging.getLogger(__name__)


class Api(NinjaAPI):
    def get_openapi_operation_id(self, operation: Operation) -> str:
        # Generated clients name their methods after this, so it must not depend on a module's path.
        return operation.view_func.__name__


# The interactive docs are off, since they load scripts from another host.
api = Api(title="Tailwatch", version="1", auth=SIGNED_IN, docs_url=None)
for module in import_all("tailwatch.api.routes"):
    api.add_router("", module.router)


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


def _storage_failure(request: HttpRequest, detail: str, status: int) -> HttpResponse:
    logger.error("%s", detail)
    # A client that is still sending would see a broken connection in place of the response.
    with suppress(OSError):
        while status == 507 and request.read(CHUNK_BYTES):
            pass
    return api.create_response(request, {"detail": detail}, status=status)


@api.exception_handler(StoreError)
def no_store(request: HttpRequest, error: Exception) -> HttpResponse:
    return _storage_failure(request, str(error), 507 if isinstance(error, StoreFullError) else 503)


@api.exception_handler(OperationalError)
def no_database(request: HttpRequest, error: Exception) -> HttpResponse:
    if full_disk.is_full(error):
        return _storage_failure(request, "The database's disk is full.", 507)
    logger.error("PostgreSQL: %s", error)
    return _storage_failure(request, "The database is out of reach. Its own log says why.", 503)


@api.exception_handler(OSError)
def no_room(request: HttpRequest, error: Exception) -> HttpResponse:
    if not full_disk.is_full(error):
        raise error
    return _storage_failure(request, "The web server's disk is full.", 507)
