"""What the doctor's checks report."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum


class Status(StrEnum):
    OK = "ok"
    WARNING = "warning"
    PROBLEM = "problem"
    SKIPPED = "skipped"


@dataclass(frozen=True)
class Outcome:
    status: Status
    summary: str
    remedy: str = ""


Outcomes = Iterator[Outcome]


def ok(summary: str) -> Outcome:
    return Outcome(Status.OK, summary)


def warning(summary: str, remedy: str) -> Outcome:
    """Tailwatch works, but not as well as it should, or not for long."""
    return Outcome(Status.WARNING, summary, remedy)


def problem(summary: str, remedy: str) -> Outcome:
    return Outcome(Status.PROBLEM, summary, remedy)


def cause(error: object) -> str:
    """The error's first line, ending in a full stop."""
    first = str(error).strip().partition("\n")[0][:300].rstrip(".")
    return f"{first or type(error).__name__}."
