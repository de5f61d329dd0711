"""`compare`, `variants`, `measure` and `bisect`: measuring from a git checkout, with no server."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from tailwatch_cli.common.exit_status import status_for
from tailwatch_cli.common.options import Between, Budget, Explain, Json, Scenarios, SpecFile, Strict


class Pairing(StrEnum):
    AUTO = "auto"
    SLICED = "sliced"
    SEQUENTIAL = "sequential"


PairingOption = Annotated[Pairing | None, typer.Option(help="In place of the scenarios' own.")]
SpecFrom = Annotated[
    Path | None,
    typer.Option(help="A folder of another checkout, whose spec serves for all commits."),
]
Accept = Annotated[
    list[str] | None,
    typer.Option(
        metavar="SCENARIO",
        help="Head's replies or benchmarks differ from base's on purpose in this one, or in all.",
    ),
]


def compare(
    base: Annotated[str, typer.Argument(help="The commit to compare with.")],
    head: Annotated[str, typer.Argument(help="The commit in question.")],
    explain: Explain = False,
    as_json: Json = False,
    strict: Strict = False,
    spec: SpecFile = None,
    spec_from: SpecFrom = None,
    scenario: Scenarios = None,
    budget: Budget = None,
    pairing: PairingOption = None,
    accept: Accept = None,
) -> None:
    """Compare two commits on this machine. Exits with 1 if regressed, 2 if failed or suspect."""
    from tailwatch_cli.local import runner
    from tailwatch_cli.output import reports

    choices = runner.Choices(spec, scenario, budget, pairing, spec_from, accept)
    result = runner.compare(base, head, choices, explain=explain)
    reports.show_comparison(result, as_json=as_json, explain=explain)
    raise typer.Exit(status_for(result.verdict, strict=strict, suspect=result.suspect))


def variants(
    ref: Annotated[str, typer.Argument(help="The commit to build.")] = "HEAD",
    between: Between = None,
    explain: Explain = False,
    as_json: Json = False,
    strict: Strict = False,
    spec: SpecFile = None,
    spec_from: SpecFrom = None,
    scenario: Scenarios = None,
    budget: Budget = None,
) -> None:
    """Compare two variants on one commit. Exits with 1 if the second is worse."""
    from tailwatch_cli.local import runner
    from tailwatch_cli.output import reports

    choices = runner.Choices(spec, scenario, budget, spec_from=spec_from)
    result = runner.compare_variants(ref, choices, between)
    reports.show_comparison(result, as_json=as_json, explain=explain, of_variants=not between)
    raise typer.Exit(status_for(result.verdict, strict=strict, suspect=result.suspect))


def measure(
    ref: Annotated[str, typer.Argument(help="The commit to measure.")] = "HEAD",
    as_json: Json = False,
    trials: Annotated[int, typer.Option(min=1, max=500, help="Six or more give intervals.")] = 1,
    spec: SpecFile = None,
    spec_from: SpecFrom = None,
    scenario: Scenarios = None,
) -> None:
    """Run one commit's scenarios on this machine, with no baseline."""
    from tailwatch_cli.local import runner
    from tailwatch_cli.output import reports

    result = runner.measure(ref, trials, runner.Choices(spec, scenario, spec_from=spec_from))
    reports.show_measurement(result, as_json=as_json)
    raise typer.Exit(status_for(result.verdict, suspect=result.suspect))


def bisect(
    good: Annotated[str, typer.Argument(help="A commit from before the regression.")],
    bad: Annotated[str, typer.Argument(help="A later commit that has it.")],
    as_json: Json = False,
    strict: Strict = False,
    spec: SpecFile = None,
    spec_from: SpecFrom = None,
    scenario: Scenarios = None,
    budget: Budget = None,
    pairing: PairingOption = None,
    accept: Accept = None,
) -> None:
    """Find the commits that made a range slower, on this machine. Exits as `compare` does."""
    from tailwatch_cli.local import runner
    from tailwatch_cli.output import reports

    result = runner.bisect(
        good, bad, runner.Choices(spec, scenario, budget, pairing, spec_from, accept)
    )
    reports.show_bisection(result, as_json=as_json)
    suspect = any(ends.suspect for ends in result.comparisons[:1])
    raise typer.Exit(status_for(result.verdict, strict=strict, suspect=suspect))
