"""`tailwatch trigger`: what makes a project measure."""

from enum import StrEnum
from typing import Annotated, Any

import typer

from tailwatch.core.errors import TailwatchError
from tailwatch_cli.common import inputs
from tailwatch_cli.common.options import Budget, Commits, Json, Project, Scenarios
from tailwatch_cli.output import tables

app = typer.Typer(help="Choose what is measured, when and where.", no_args_is_help=True)

Name = Annotated[str, typer.Argument(help="The trigger's name.")]


class Event(StrEnum):
    PUSH = "push"
    TAG = "tag"
    PULL_REQUEST = "pull_request"
    SCHEDULE = "schedule"


def _when(row: dict[str, Any]) -> str:
    if row["cron"]:
        return f"{row['cron']} {row['time_zone']}"
    return f"push, {row['commits']}" if row["event"] == Event.PUSH else str(row["event"])


_COLUMNS: tables.Columns = {
    "Trigger": "name",
    "On": _when,
    "Refs": "refs",
    "Paths": "paths",
    "Scenarios": lambda row: row["scenarios"] or "all",
    "Budget": lambda row: row["budget_seconds"] and f"{row['budget_seconds']:g} s",
    "Fleet": "fleet",
    "Next": "next_at",
}


@app.command("set")
def set_trigger(
    project: Project,
    name: Name,
    on: Annotated[Event | None, typer.Option(help="Needed for a new one, unless --cron.")] = None,
    ref: Annotated[
        list[str] | None, typer.Option(help="A pattern for the branch, tag or target. ! excludes.")
    ] = None,
    path: Annotated[
        list[str] | None, typer.Option(help="Only if such a file changed. ! excludes.")
    ] = None,
    commits: Annotated[Commits | None, typer.Option(help="Which of a push to measure.")] = None,
    cron: Annotated[str | None, typer.Option(help="Such as '30 2 * * 1-5'.")] = None,
    time_zone: Annotated[str | None, typer.Option(help="Such as Europe/Berlin.")] = None,
    scenario: Scenarios = None,
    budget: Budget = None,
    fleet: Annotated[str | None, typer.Option(help="In place of the project's.")] = None,
    as_json: Json = False,
) -> None:
    """Add or change a trigger. What you leave out stays, and an empty value clears."""
    from tailwatch_cli.common import client

    triggers = f"{client.project_path(project)}/triggers"
    exists = any(each["name"] == name for each in client.call("GET", triggers))
    lists = {"refs": ref, "paths": path, "scenarios": scenario}
    body: dict[str, object] = {}
    body |= {key: [each for each in values if each] for key, values in lists.items() if values}
    body |= inputs.given(event=on or (Event.SCHEDULE if cron else None), commits=commits)
    body |= inputs.given(cron=cron, time_zone=time_zone)
    if budget is not None:
        body["budget_seconds"] = inputs.seconds("--budget", budget)
    if fleet is not None:
        body["fleet"] = fleet or None
    if not exists and "event" not in body:
        raise TailwatchError(f"{project} has no trigger {name!r} yet, so give --on or --cron.")
    saved = client.call("PATCH" if exists else "PUT", f"{triggers}/{client.segment(name)}", body)
    tables.show([saved], _COLUMNS, as_json=as_json, empty="")


@app.command("list")
def list_triggers(project: Project, as_json: Json = False) -> None:
    """Show a project's triggers."""
    from tailwatch_cli.common import client

    rows = client.call("GET", f"{client.project_path(project)}/triggers")
    tables.show(rows, _COLUMNS, as_json=as_json, empty="None: it measures only on request.")


@app.command()
def remove(project: Project, name: Name) -> None:
    """Remove a trigger, and cancel its queued runs."""
    from tailwatch_cli.common import client

    client.call("DELETE", f"{client.project_path(project)}/triggers/{client.segment(name)}")
    print(f"Removed {name}.")
