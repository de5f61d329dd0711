"""Responses that are built directly, without a Ninja schema."""

from collections.abc import Iterable

from django.http import HttpResponse
from django.utils.text import slugify
from pydantic_core import to_json

MAX_NAME_CHARS = 150

_TYPES = {"json": "application/json", "csv": "text/csv", "hlog": "text/plain"}


def json_reply(content: object) -> HttpResponse:
    """Serializes models that are already valid, since Ninja's second validation is slow."""
    return HttpResponse(to_json(content, inf_nan_mode="null"), content_type=_TYPES["json"])


def download(content: str, name_parts: Iterable[object], extension: str) -> HttpResponse:
    name = slugify("-".join(map(str, name_parts)))[:MAX_NAME_CHARS]
    return HttpResponse(
        content,
        content_type=f"{_TYPES[extension]}; charset=utf-8",
        headers={"Content-Disposition": f'attachment; filename="{name}.{extension}"'},
    )
