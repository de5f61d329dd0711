"""`tailwatch doctor`: what is wrong with an installation, and how to fix it."""

import json
import os
from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict
from typing import Annotated

import typer

from tailwatch.core import resources
from tailwatch.core.errors import TailwatchError
from tailwatch.ops.doctor.outcomes import Outcome, Status, ok, problem
from tailwatch_cli.common import client
from tailwatch_cli.common.exit_status import FAILED
from tailwatch_cli.common.options import Json

_COLOURS = {Status.OK: "green", Status.WARNING: "yellow", Status.PROBLEM: "red"}


def doctor(
    as_json: Json = False,
    strict: Annotated[
        bool, typer.Option("--strict", help="Exit with status 2 on warnings too.")
    ] = False,
) -> None:
    """Check the server's setup, and say how to fix each problem."""
    notes = []
    for check, note in _examine():
        notes.append({"check": check, **asdict(note)})
        if not as_json:
            _show(check, note)
    counts = Counter(note["status"] for note in notes)
    problems, warnings = counts[Status.PROBLEM], counts[Status.WARNING]
    if as_json:
        print(json.dumps({"version": 1, "checks": notes}, indent=2))
    else:
        print(f"\nProblems: {problems}. Warnings: {warnings}.")
    if problems or (strict and warnings):
        raise typer.Exit(FAILED)


def _show(check: str, note: Outcome) -> None:
    # Errors quote other servers, which must not be able to steer the terminal.
    summary = "".join(each if each.isprintable() else " " for each in note.summary)
    status = typer.style(f"{note.status:<8}", fg=_COLOURS.get(note.status))
    typer.echo(f"{status} {check:<14} {summary}")
    if note.remedy:
        typer.echo(f"{'':<23} {typer.style(note.remedy, bold=True)}")


def _examine() -> Iterator[tuple[str, Outcome]]:
    from tailwatch.adapters.startup import missing_settings
    from tailwatch.ops.doctor.runner import run_checks
    from tailwatch_cli.embedded import stack

    home = resources.home()
    if missing_settings() and os.environ.get("TAILWATCH_URL"):
        yield "server", _ask_server()
        return
    if missing_settings() and (home / "secrets.json").exists():
        try:
            os.environ.update(stack.environment_of_running(home))
        except TailwatchError as error:
            yield "up", problem(str(error), f"Run `tailwatch up`. Its logs are in {home}/logs.")
            return
        # A relative path in a setting is from where the server's processes work.
        os.chdir(home)
    # The shell may be set up for some other Django project.
    os.environ.pop("DJANGO_SETTINGS_MODULE", None)
    yield from run_checks()


def _ask_server() -> Outcome:
    for_more = "For more, run `tailwatch doctor` where the server runs."
    try:
        client.call("GET", "/session")
    except TailwatchError as error:
        return problem(str(error), f"Check TAILWATCH_URL and TAILWATCH_TOKEN. {for_more}")
    return ok(f"It answers, and accepts the token. {for_more}")
