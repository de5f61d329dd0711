"""`tailwatch run`: a comparison on a server."""

import json
import time
from typing import Annotated, Any

import typer

from tailwatch_cli.exits import status_for
from tailwatch_cli.options import Explain, Json, Strict
from tailwatch_cli.progress import Progress

POLL_SECONDS = 1
# A run survives a restart of its server, so waiting for it should too.
OUTAGE_SECONDS = 120


def run(
    name: Annotated[str, typer.Argument(help="The project's name.")],
    ref: Annotated[str | None, typer.Argument(help="By default, the watched branch.")] = None,
    base: Annotated[
        str | None, typer.Option(help="In place of the nearest measured ancestor.")
    ] = None,
    wait: Annotated[
        bool, typer.Option("--wait", help="Show the result. Exits as `compare` does.")
    ] = False,
    explain: Explain = False,
    as_json: Json = False,
    strict: Strict = False,
) -> None:
    """Queue a comparison of a commit with its nearest measured ancestor, or its parent."""
    from tailwatch_cli import client

    queued = client.call("POST", f"{client.project_path(name)}/runs", {"ref": ref, "base": base})
    announcement = f"Queued run {queued['id']}: {queued['url']}"
    if not wait:
        print(json.dumps(queued, indent=2) if as_json else announcement)
        return

    from tailwatch.results.comparison import ComparisonResult
    from tailwatch_cli import reports

    with Progress() as progress:
        progress.say(announcement)
        result = ComparisonResult.model_validate(_result_of(queued, progress))
    reports.show_comparison(result, as_json=as_json, explain=explain)
    raise typer.Exit(status_for(result.verdict, strict=strict))


def _result_of(latest: dict[str, Any], progress: Progress) -> object:
    from tailwatch_cli import client

    shown, last_answer = "", time.monotonic()
    while latest["state"] not in ("finished", "failed"):
        if (line := latest["progress"] or latest["state"].capitalize()) != shown:
            progress.update(shown := line)
        time.sleep(POLL_SECONDS)
        try:
            latest, last_answer = client.call("GET", f"/runs/{latest['id']}"), time.monotonic()
        except client.ServerUnavailableError:
            if time.monotonic() - last_answer > OUTAGE_SECONDS:
                raise
    return latest["result"]
