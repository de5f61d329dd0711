"""Rows from the API, as aligned columns or as JSON."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

Columns = Mapping[str, str | Callable[[Any], object]]
"""By heading: a row's key, or a function of the row."""


def show(rows: Sequence[Any], columns: Columns, *, as_json: bool, empty: str) -> None:
    if as_json or not rows:
        print(json.dumps(rows, indent=2) if as_json else empty)
        return
    cells = [
        [
            cell(row[source] if isinstance(source, str) else source(row))
            for source in columns.values()
        ]
        for row in rows
    ]
    lines = [list(columns), *cells]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        print("  ".join(map(str.ljust, line, widths)).rstrip())


def cell(value: object) -> str:
    """Other people wrote some of these, so nothing in them may steer the terminal."""
    if isinstance(value, bool):
        return "yes" if value else "no"
    text = ", ".join(value) if isinstance(value, list) else "" if value is None else str(value)
    text = re.sub(r"^(\d{4}-\d\d-\d\d)T(\d\d:\d\d):[\d.]+(Z|[+-][\d:]+)$", r"\1 \2\3", text)
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text) or "-"
