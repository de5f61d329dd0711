"""Options that several commands take."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer


class Commits(StrEnum):
    EVERY = "every"
    NEWEST = "newest"


Project = Annotated[str, typer.Argument(help="The project's name.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON alone on standard output.")]
Strict = Annotated[bool, typer.Option("--strict", help="Exit with 2 when inconclusive.")]
Explain = Annotated[
    bool,
    typer.Option("--explain", help="Show unwatched metrics too. With compare, profile what moved."),
]
SpecFile = Annotated[
    Path | None, typer.Option("--spec", help="The spec for commits that have none.")
]
Scenarios = Annotated[
    list[str] | None, typer.Option("--scenario", help="Only this scenario. May be repeated.")
]
Between = Annotated[
    tuple[str, str] | None,
    typer.Option(
        metavar="BASE HEAD",
        help="Two values of a sweep, such as protocol=http2, or two scenarios.",
    ),
]
Budget = Annotated[
    str | None, typer.Option(help="The most measuring time for a scenario, such as 2m.")
]
