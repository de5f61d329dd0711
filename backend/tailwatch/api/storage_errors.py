"""What the API answers when there is no room, or no store."""

import logging
from contextlib import suppress

from django.db import OperationalError
from django.http import HttpRequest, HttpResponse
from ninja import NinjaAPI

from tailwatch.adapters.storage.base import CHUNK_BYTES, StoreError, StoreFullError
from tailwatch.core import full_disk

logger = logging.getLogger(__name__)


def explain_storage_errors(api: NinjaAPI) -> None:
    def reply(request: HttpRequest, detail: str, status: int) -> HttpResponse:
        logger.error("%s", detail)
        # A client that is still sending would see a broken connection in place of the reply.
        with suppress(OSError):
            while status == 507 and request.read(CHUNK_BYTES):
                pass
        return api.create_response(request, {"detail": detail}, status=status)

    @api.exception_handler(StoreError)
    def no_store(request: HttpRequest, error: Exception) -> HttpResponse:
        return reply(request, str(error), 507 if isinstance(error, StoreFullError) else 503)

    @api.exception_handler(OperationalError)
    def no_database(request: HttpRequest, error: Exception) -> HttpResponse:
        if full_disk.is_full(error):
            return reply(request, "The database's disk is full.", 507)
        logger.error("PostgreSQL: %s", error)
        return reply(request, "The database is out of reach. Its own log says why.", 503)

    @api.exception_handler(OSError)
    def no_room(request: HttpRequest, error: Exception) -> HttpResponse:
        if not full_disk.is_full(error):
            raise error
        return reply(request, "The web server's disk is full.", 507)
