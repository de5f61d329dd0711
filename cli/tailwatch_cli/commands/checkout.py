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


PairingOption = Annotated[
    Pairing | None, typer.Option(help="Override how the two commits take turns under load.")
]
SpecFrom = Annotated[
    Path | None,
    typer.Option(help="Use the spec in this folder of another checkout for every commit."),
]
Accept = Annotated[
    list[str] | None,
    typer.Option(
        metavar="SCENARIO",
        help="Accept that head's responses or benchmarks differ from base's in this scenario, or "
        "in `all`. May be repeated.",
    ),
]


def compare(
    base: Annotated[str, typer.Argument(help="The commit to compare against, such as main.")],
    head: Annotated[str, typer.Argument(help="The commit to judge, such as your branch.")],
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
    """Compare two commits, and say whether the second is slower.

    Exits with status 1 if head regressed. Exits with 2 if the comparison failed, or is suspect:
    undecided in a way that may well hide a regression.
    """
    from tailwatch_cli.local import runner
    from tailwatch_cli.output import reports

    choices = runner.SpecOptions(spec, scenario, budget, pairing, spec_from, accept)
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
    """Compare two configurations of one commit.

    Exits with status 1 if the second is worse.
    """
    from tailwatch_cli.local import runner
    from tailwatch_cli.output import reports

    choices = runner.SpecOptions(spec, scenario, budget, spec_from=spec_from)
    result = runner.compare_variants(ref, choices, between)
    reports.show_comparison(result, as_json=as_json, explain=explain, of_variants=not between)
    raise typer.Exit(status_for(result.verdict, strict=strict, suspect=result.suspect))


def measure(
    ref: Annotated[str, typer.Argument(help="The commit to measure.")] = "HEAD",
    as_json: Json = False,
    trials: Annotated[
        int,
        typer.Option(
            min=1, max=500, help="How many times to measure. Six or more give confidence intervals."
        ),
    ] = 1,
    spec: SpecFile = None,
    spec_from: SpecFrom = None,
    scenario: Scenarios = None,
) -> None:
    """Build and measure one commit, and print its metrics."""
    from tailwatch_cli.local import runner
    from tailwatch_cli.output import reports

    result = runner.measure(ref, trials, runner.SpecOptions(spec, scenario, spec_from=spec_from))
    reports.show_measurement(result, as_json=as_json)
    if trials < 6 and not as_json and result.values and all(v.low is None for v in result.values):
        typer.echo("To get 95% intervals, add --trials 6.", err=True)
    raise typer.Exit(status_for(result.verdict, suspect=result.suspect))


def bisect(
    good: Annotated[str, typer.Argument(help="A commit from before the regression.")],
    bad: Annotated[str, typer.Argument(help="A later commit that has the regression.")],
    as_json: Json = False,
    strict: Strict = False,
    spec: SpecFile = None,
    spec_from: SpecFrom = None,
    scenario: Scenarios = None,
    budget: Budget = None,
    pairing: PairingOption = None,
    accept: Accept = None,
) -> None:
    """Find the commit that caused a regression.

    The exit status is the same as for `compare`.
    """
    from tailwatch_cli.local import runner
    from tailwatch_cli.output import reports

    result = runner.bisect(
        good, bad, runner.SpecOptions(spec, scenario, budget, pairing, spec_from, accept)
    )
    reports.show_bisection(result, as_json=as_json)
    suspect = any(ends.suspect for ends in result.comparisons[:1])
    raise typer.Exit(status_for(result.verdict, strict=strict, suspect=suspect))
