"""CSV in which text stays text when a spreadsheet opens it."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from datetime import datetime

# Without this mark, Excel reads the file in the system's legacy code page.
_BYTE_ORDER_MARK = "\ufeff"
_FORMULA = r"\s*[=+\-@\uff1d\uff0b\uff0d\uff20].*|[\t\r\n].*"
# A spreadsheet would mangle text such as the version 1.10, the hash 12e4567 or the name 3-4.
_NUMBER_OR_DATE = r"[\s$(.]*\d[\d\s.,:/%)+-]*(e[+-]?\d+)?|true|false"
_NOT_READ_AS_TEXT = re.compile(f"{_FORMULA}|{_NUMBER_OR_DATE}", re.IGNORECASE | re.DOTALL)


def as_csv(columns: Sequence[str], rows: Iterable[Iterable[object]]) -> str:
    """Text is always quoted, so that no guess at another separator can split it into a formula."""
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(map(_cell, columns))
    writer.writerows(map(_cell, row) for row in rows)
    return _BYTE_ORDER_MARK + text.getvalue()


def _cell(value: object) -> object:
    if isinstance(value, datetime):
        return value.isoformat(timespec="seconds")
    if isinstance(value, str) and _NOT_READ_AS_TEXT.fullmatch(value):
        return f"'{value}"
    return value
