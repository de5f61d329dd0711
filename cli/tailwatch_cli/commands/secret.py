"""`tailwatch secret`: values that a project's spec can use and nobody can read."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from tailwatch_cli.common import client, inputs
from tailwatch_cli.common.options import Json, Project
from tailwatch_cli.output import tables

app = typer.Typer(
    help="Store passwords and tokens that a project's spec can use.", no_args_is_help=True
)

Name = Annotated[
    str, typer.Argument(help="The secret's name. The spec refers to it as ${{ secrets.NAME }}.")
]


class Scope(StrEnum):
    BUILD = "build"
    TARGET = "target"
    LOAD = "load"


@app.command("set")
def set_secret(
    project: Project,
    name: Name,
    scopes: Annotated[
        list[Scope],
        typer.Option("--for", help="Which part of the spec may use it. May be repeated."),
    ],
    file: Annotated[
        Path | None, typer.Option(help="Read the value from this file instead of standard input.")
    ] = None,
) -> None:
    """Add or replace a secret.

    The value is read from standard input, because other users of a machine can see arguments.
    """
    if file is None and sys.stdin.isatty():
        value = typer.prompt("Value", hide_input=True, err=True)
    else:
        value = inputs.read_secret(file or Path("-"))
    saved = client.call("PUT", _path(project, name), {"value": value, "scopes": list(set(scopes))})
    print(f"Stored {name}. The {' and the '.join(saved['scopes'])} may use it.")


@app.command("list")
def list_secrets(project: Project, as_json: Json = False) -> None:
    """Show the names of a project's secrets."""
    rows = client.call("GET", f"{client.project_path(project)}/secrets")
    columns = {"Secret": "name", "For": "scopes", "Changed": "updated_at"}
    hint = f"None yet. Add one with `tailwatch secret set {project} NAME --for target`."
    tables.show(rows, columns, as_json=as_json, empty=hint)


@app.command()
def remove(project: Project, name: Name) -> None:
    """Remove a secret."""
    client.call("DELETE", _path(project, name))
    print(f"Removed {name}.")


def _path(project: str, name: str) -> str:
    return f"{client.project_path(project)}/secrets/{client.segment(name)}"
