"""`tailwatch profile`: asks a server to profile a comparison."""

import json
from typing import Annotated

import typer

from tailwatch.core.errors import TailwatchError
from tailwatch_cli.common import inputs
from tailwatch_cli.common.options import Json, Scenarios
from tailwatch_cli.output.progress import Progress


def profile(
    comparison: Annotated[int, typer.Argument(min=1, help="Its number, as in its page's address.")],
    scenario: Scenarios = None,
    wait: Annotated[bool, typer.Option("--wait", help="Show the functions that moved.")] = False,
    as_json: Json = False,
) -> None:
    """Profile both commits of a comparison on the server, in trials that count for no verdict."""
    from tailwatch.core.results.profiles import ProfileSummary
    from tailwatch_cli.common import client
    from tailwatch_cli.output import reports, tables

    path = f"/comparisons/{comparison}/profiles"
    found = client.call("POST", path, inputs.given(scenarios=scenario))
    run = client.call("GET", f"/runs/{found['run_id']}") if found["run_id"] else None
    if run and not wait:
        print(json.dumps(found, indent=2) if as_json else f"Queued run {run['id']}: {run['url']}")
        return
    if run:
        with Progress() as progress:
            client.follow("/runs", run, progress.update)
        found = client.call("GET", path)
    if as_json:
        print(json.dumps(found, indent=2))
    else:
        for each in found["profiles"]:
            reports.show_profile(ProfileSummary.model_validate(each))
    if failures := [f for f in found["failures"] if not scenario or f["scenario"] in scenario]:
        raise TailwatchError(" ".join(tables.cell(each["error"]) for each in failures))
