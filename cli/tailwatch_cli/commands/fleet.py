"""`tailwatch fleet`: the ways that a server has to get hosts."""

import json
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any
from uuid import UUID

import typer

from tailwatch.core.errors import TailwatchError
from tailwatch_cli.common.exit_status import FAILED
from tailwatch_cli.common.options import Json
from tailwatch_cli.output.progress import Progress

app = typer.Typer(help="Add, list and check a server's fleets.", no_args_is_help=True)


class Tool(StrEnum):
    TERRAFORM = "terraform"
    OPENTOFU = "opentofu"


Name = Annotated[str, typer.Argument(help="The fleet's name.")]
Vars = Annotated[
    list[str] | None, typer.Option(help="NAME=VALUE for the module. A list or a map is JSON.")
]
VarFile = Annotated[Path | None, typer.Option(help="A JSON object of variables, as for secrets.")]
WhichTool = Annotated[Tool | None, typer.Option(help="At first, terraform.")]
Generators = Annotated[int | None, typer.Option(help="Generator hosts in a lease. At first, 1.")]
MaxLeases = Annotated[int | None, typer.Option(help="How many leases at once. At first, 1.")]
Idle = Annotated[str | None, typer.Option(help="How long a lease stays warm. At first, 5m.")]
Lifetime = Annotated[str | None, typer.Option(help="When a lease expires. At first, 6h.")]
Extension = Annotated[
    str | None, typer.Option(help="The most that builds and soaks add to that. At first, 24h.")
]
Forks = Annotated[
    bool | None, typer.Option("--forks/--no-forks", help="May run forks. At first, aws and gcp.")
]
Limit = Annotated[str | None, typer.Option(help="No run starts beyond this. A number, or none.")]
Price = Annotated[str | None, typer.Option(help="Of a whole lease. A number, or none.")]
Contacts = Annotated[list[str] | None, typer.Option(help="Told if a lease cannot be destroyed.")]


@app.command()
def add(
    context: typer.Context,
    name: Name,
    module: Annotated[
        str, typer.Argument(help="aws, gcp, static, lab or local, or a path such as ./my-module.")
    ],
    var: Vars = None,
    var_file: VarFile = None,
    tool: WhichTool = None,
    generators: Generators = None,
    max_leases: MaxLeases = None,
    idle: Idle = None,
    lifetime: Lifetime = None,
    max_extension: Extension = None,
    forks: Forks = None,
    monthly_vm_hours: Limit = None,
    monthly_cost: Limit = None,
    hourly_cost: Price = None,
    slack: Contacts = None,
    email: Contacts = None,
    as_json: Json = False,
) -> None:
    """Add a fleet. Nothing is made until a run or a check needs it."""
    from tailwatch_cli.common import client, fleet_settings

    body = {"name": name, "module": module} | fleet_settings.from_options(context.params)
    if "/" in module or module in (".", ".."):
        folder = Path(module)
        body |= {"module": folder.resolve().name, "files": fleet_settings.module_files(folder)}
    elif Path(module).is_dir():
        typer.echo(f"Taking {module} as a built-in module. For the folder, ./{module}", err=True)
    fleet = client.call("POST", "/fleets", body)
    added = f"Added {name}. Prove it with `tailwatch fleet check {name}`."
    if (hours := fleet["monthly_vm_hours"]) is not None:
        added += f"\nIt may use {hours:g} VM hours a month. `--monthly-vm-hours` changes that."
    print(json.dumps(fleet, indent=2) if as_json else added)


@app.command("set")
def change(
    context: typer.Context,
    name: Name,
    module: Annotated[Path | None, typer.Option(help="Read your module's folder again.")] = None,
    var: Vars = None,
    var_file: VarFile = None,
    unset: Annotated[list[str] | None, typer.Option(help="A variable to remove.")] = None,
    tool: WhichTool = None,
    generators: Generators = None,
    max_leases: MaxLeases = None,
    idle: Idle = None,
    lifetime: Lifetime = None,
    max_extension: Extension = None,
    forks: Forks = None,
    monthly_vm_hours: Limit = None,
    monthly_cost: Limit = None,
    hourly_cost: Price = None,
    slack: Contacts = None,
    email: Contacts = None,
    as_json: Json = False,
) -> None:
    """Change a fleet. What you leave out stays as it is."""
    from tailwatch_cli.common import client, fleet_settings
    from tailwatch_cli.output import fleet_reports

    body = fleet_settings.from_options(context.params)
    body["variables"] |= dict.fromkeys(unset or [])
    if module:
        body["files"] = fleet_settings.module_files(module)
    fleet = client.call("PATCH", _path(name), body)
    print(json.dumps(fleet, indent=2) if as_json else fleet_reports.describe_fleet(fleet))


@app.command("list")
def list_fleets(as_json: Json = False) -> None:
    """Show each fleet, what it has used this month, and its live leases."""
    from tailwatch_cli.common import client
    from tailwatch_cli.output import fleet_reports

    fleets = client.every("/fleets")
    lines = "\n".join(map(fleet_reports.describe_fleet, fleets))
    print(json.dumps(fleets, indent=2) if as_json else lines)


@app.command()
def check(name: Name, as_json: Json = False) -> None:
    """Provision, connect, report what adds noise, measure it, and destroy."""
    from tailwatch_cli.common import client
    from tailwatch_cli.output import fleet_reports

    queued = client.call("POST", f"{_path(name)}/checks")
    with Progress() as progress:
        ended: dict[str, Any] = client.follow("/fleet-checks", queued, progress.update)
    if as_json:
        print(json.dumps(ended, indent=2))
    elif ended["report"]:
        print(fleet_reports.describe_check(ended["report"]))
    if ended["error"] and not as_json:
        raise TailwatchError(ended["error"])
    if ended["error"]:
        raise typer.Exit(FAILED)
    if not as_json:
        print(f"\nThe fleet {name} works, and its lease is destroyed.")


@app.command()
def release(
    lease: Annotated[UUID, typer.Argument(help="An id from `tailwatch fleet list`.")],
    forget: Annotated[
        bool, typer.Option("--forget", help="Stop trying: you have removed its resources.")
    ] = False,
) -> None:
    """Destroy a lease now."""
    from tailwatch_cli.common import client

    client.call("POST", f"/leases/{lease}/release", {"forget": forget})
    print(f"{'Forgot' if forget else 'Destroying'} lease {lease}.")


def _path(name: str) -> str:
    from tailwatch_cli.common import client

    return f"/fleets/{client.segment(name)}"
