"""`tailwatch project`: the repositories that a server watches."""

import json
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from tailwatch_cli.options import Json, SpecFile

app = typer.Typer(help="Add and list a server's projects.", no_args_is_help=True)

Name = Annotated[str, typer.Argument(help="The project's name.")]
Fleet = Annotated[str, typer.Option(help="The fleet that its runs get their hosts from.")]


class Commits(StrEnum):
    EVERY = "every"
    NEWEST = "newest"


@app.command()
def add(
    name: Name,
    repository: Annotated[str, typer.Argument(help="A git URL, or a path on the server.")],
    slack: Annotated[list[str] | None, typer.Option(help="A Slack webhook to alert.")] = None,
    email: Annotated[list[str] | None, typer.Option(help="An address to alert.")] = None,
    branch: Annotated[str | None, typer.Option(help="In place of the default branch.")] = None,
    spec: SpecFile = None,
    fleet: Fleet = "local",
    history: Annotated[int, typer.Option(help="How many recent commits to measure now.")] = 1,
    commits: Annotated[Commits, typer.Option(help="Which of a push to measure.")] = Commits.EVERY,
    as_json: Json = False,
) -> None:
    """Watch a repository's branch, and alert when it gets slower."""
    from tailwatch.spec.reader import read_spec_text
    from tailwatch_cli import client

    body = {
        "name": name,
        "repository": str(Path(repository).resolve()) if Path(repository).is_dir() else repository,
        "branch": branch,
        "spec": read_spec_text(spec) if spec else "",
        "fleet": fleet,
        "history": history,
        "commits": commits,
        "slack": slack or [],
        "emails": email or [],
    }
    project = client.call("POST", "/projects", body)
    watching = f"Watching {project['branch']} of {project['repository']}\n{project['url']}"
    print(json.dumps(project, indent=2) if as_json else watching)


@app.command("list")
def list_projects(as_json: Json = False) -> None:
    """Show the projects that you can see."""
    from tailwatch_cli import client

    projects = client.call("GET", "/projects?limit=500")["items"]
    lines = [
        f"{each['name']}\t{each['open_findings']} open\t{each['url']}\t{each['poll_error']}"
        for each in projects
    ]
    hint = "No projects yet. Add one with `tailwatch project add NAME REPO`."
    print(json.dumps(projects, indent=2) if as_json else "\n".join(lines) or hint)


@app.command("set")
def change(name: Name, fleet: Fleet) -> None:
    """Move a project to another fleet. Runs that already have a lease keep it."""
    from tailwatch_cli import client

    project = client.call("PATCH", client.project_path(name), {"fleet": fleet})
    print(f"{name} now runs on the fleet {project['fleet']}.")


@app.command()
def pin(
    name: Name, commit: Annotated[str, typer.Argument(help="A measured commit's hash.")]
) -> None:
    """Move the baseline that creep is measured from."""
    from tailwatch_cli import client

    baseline = client.call("PATCH", client.project_path(name), {"baseline": commit})["baseline"]
    print(f"The baseline of {name} is {baseline['sha']}.")
