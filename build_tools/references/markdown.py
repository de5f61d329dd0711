"""The pieces of Markdown that every generated page uses."""

from collections.abc import Iterable, Sequence


def one_line(text: str | None) -> str:
    return " ".join((text or "").split())


def code_list(names: Iterable[object]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def table(columns: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join([_row(columns), "|---" * len(columns) + "|", *map(_row, rows)])


def _row(cells: Sequence[str]) -> str:
    return "| " + " | ".join(one_line(cell).replace("|", "\\|") for cell in cells) + " |"
