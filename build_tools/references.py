"""Writes the manual's reference pages from the code, so that they cannot drift."""

import os
from collections.abc import Iterator
from enum import EnumType
from itertools import groupby
from pathlib import Path
from typing import Any

_METHODS = ("get", "post", "put", "patch", "delete")
_GENERATED = "<!-- Written by `make docs`. Change the code, not this page. -->"


def pages() -> dict[str, str]:
    return {"reference/commands.md": _options_page(), "reference/api-routes.md": _api_page()}


def write(folder: Path) -> None:
    for name, text in pages().items():
        (folder / name).write_text(text)


def _options_page() -> str:
    from typer.main import get_command

    from tailwatch_cli.main import app

    lines = [_GENERATED, "", "# Every command and option", ""]
    lines += ["[Commands](exit-statuses-and-json.md) explains exit statuses and JSON."]
    for name, command in _leaves("tailwatch", get_command(app)):
        arguments = [each for each in command.params if each.param_type_name == "argument"]
        usage = " ".join([name, *map(_argument_usage, arguments)])
        lines += ["", f"## `{usage}`", "", _one_line(command.help)]
        if rows := [row for each in command.params if (row := _parameter_row(each))]:
            lines += ["", "| | Meaning |", "|---|---|", *rows]
    return "\n".join(lines) + "\n"


def _leaves(name: str, command: Any) -> Iterator[tuple[str, Any]]:
    if not hasattr(command, "commands"):
        yield name, command
    for part, below in getattr(command, "commands", {}).items():
        if not below.hidden:
            yield from _leaves(f"{name} {part}", below)


def _argument_name(argument: Any) -> str:
    return str(argument.metavar or argument.name).upper().strip("[]")


def _argument_usage(argument: Any) -> str:
    name = _argument_name(argument) + "..." * (argument.nargs == -1)
    return name if argument.required else f"[{name}]"


def _parameter_row(parameter: Any) -> str | None:
    is_option = parameter.param_type_name == "option"
    if parameter.hidden or not (is_option or parameter.help):
        return None
    names = parameter.opts + parameter.secondary_opts if is_option else [_argument_name(parameter)]
    notes = [parameter.help or ""]
    if isinstance(choices := parameter.type_descriptor.annotation, EnumType):
        values: list[object] = list(choices)
        notes.append(f"One of {', '.join(f'`{each}`' for each in values)}.")
    default = getattr(parameter.default, "value", parameter.default)
    if type(default) in (str, int, float) and default != "":
        notes.append(f"Default: `{default}`.")
    if is_option and parameter.required:
        notes.append("Required.")
    return f"| {', '.join(f'`{each}`' for each in names)} | {_cell(' '.join(notes))} |"


def _api_page() -> str:
    import django

    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "tailwatch.site.settings")
    django.setup()
    from tailwatch.site.api import api

    operations = [
        (item[method]["tags"][0], method, path.removeprefix("/api/v1"), item[method])
        for path, item in api.get_openapi_schema()["paths"].items()
        for method in _METHODS
        if method in item
    ]
    lines = [_GENERATED, "", "# Every route", ""]
    lines += ["All are below `/api/v1`, where `openapi.json` has their bodies and replies."]
    lines += [
        "[The server](../operations/users-and-tokens.md#the-api) explains tokens, errors and limits."
    ]
    for tag, group in groupby(sorted(operations, key=lambda row: row[0]), lambda row: row[0]):
        lines += ["", f"## {tag.capitalize()}", "", "| Route | Does | Query |", "|---|---|---|"]
        lines += [_route_row(method, path, operation) for _, method, path, operation in group]
    return "\n".join(lines) + "\n"


def _route_row(method: str, path: str, operation: dict[str, Any]) -> str:
    does = f"{operation['summary'].capitalize()}. {operation.get('description', '')}"
    query = [f"`{each['name']}`" for each in operation["parameters"] if each["in"] == "query"]
    return f"| `{method.upper()} {path}` | {_cell(does)} | {', '.join(query)} |"


def _one_line(text: str | None) -> str:
    return " ".join((text or "").split())


def _cell(text: str) -> str:
    return _one_line(text).replace("|", "\\|")
