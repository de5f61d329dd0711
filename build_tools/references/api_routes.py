"""The page of API routes, from the OpenAPI schema and so from the routes' docstrings."""

import os
from collections import defaultdict
from collections.abc import Iterator

import django

from build_tools.references.markdown import code_list, table

_INTRODUCTION = """\
# API routes

This page lists every route of a Tailwatch server's HTTP API. Each path starts with `/api/v1`.
[Using the API](api.md) explains tokens, errors and paging, and the [glossary](glossary.md)
explains words such as *run*, *finding* and *fleet*. For the fields of each request and response,
download `/api/v1/openapi.json` from your server."""


def blocks() -> Iterator[str]:
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "tailwatch.site.settings")
    django.setup()
    # The routes import models, which exist only once Django is set up.
    from tailwatch.site.api import api

    rows_by_tag = defaultdict(list)
    for path, operations in api.get_openapi_schema()["paths"].items():
        for method, operation in operations.items():
            route = f"`{method.upper()} {path.removeprefix('/api/v1')}`"
            query = [each["name"] for each in operation["parameters"] if each["in"] == "query"]
            row = [route, operation.get("description", ""), code_list(query)]
            rows_by_tag[operation["tags"][0]].append(row)
    yield _INTRODUCTION
    for tag, rows in sorted(rows_by_tag.items()):
        yield f"## {tag.capitalize()}"
        yield table(["Route", "What it does", "Query parameters"], rows)
