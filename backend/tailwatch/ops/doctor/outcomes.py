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
class Note:
    status: Status
    summary: str
    remedy: str = ""


Notes = Iterator[Note]


def ok(summary: str) -> Note:
    return Note(Status.OK, summary)


def warning(summary: str, remedy: str) -> Note:
    """Tailwatch works, but not as well as it should, or not for long."""
    return Note(Status.WARNING, summary, remedy)


def problem(summary: str, remedy: str) -> Note:
    return Note(Status.PROBLEM, summary, remedy)


def cause(error: object) -> str:
    """One line, to end a sentence with."""
    first = str(error).strip().partition("\n")[0][:300].rstrip(".")
    return f"{first or type(error).__name__}."
