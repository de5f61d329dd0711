"""`tailwatch pull`: a project's pull requests."""

from typing import Annotated

import typer

from tailwatch_cli.common import client
from tailwatch_cli.common.options import Json, Project
from tailwatch_cli.output import tables

app = typer.Typer(
    help="List pull requests, and approve those from forks and bots.", no_args_is_help=True
)


@app.command("list")
def list_pull_requests(project: Project, as_json: Json = False) -> None:
    """Show the open pull requests and the status of each."""
    columns: tables.Columns = {
        "Number": "number",
        "Head": lambda row: row["head_sha"] if row["needs_approval"] else row["head_sha"][:10],
        "Title": "title",
        "Status": lambda row: row["error"] or row["standing"]["summary"],
    }
    rows = client.every(f"{client.project_path(project)}/pull-requests")
    tables.show(rows, columns, as_json=as_json, empty="No open pull requests.")


@app.command()
def approve(
    project: Project,
    number: Annotated[int, typer.Argument(min=1, help="The pull request's number.")],
    commit: Annotated[
        str, typer.Argument(help="The full hash of the commit that you have reviewed.")
    ],
) -> None:
    """Let a fork's commit run, or let a dependency bot's commit use secrets."""
    path = f"{client.project_path(project)}/pull-requests/{number}/approve"
    client.call("POST", path, {"commit": commit})
    print(f"Approved {commit[:10]}. A later push needs approval again.")
