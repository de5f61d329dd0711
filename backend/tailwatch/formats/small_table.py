"""A report in CSV, with a row for each benchmark or label."""

import csv
import io
import re
from collections.abc import Iterator

from tailwatch.formats.model import FormatError
from tailwatch.formats.source import only, truncated

_DECIMAL_COMMA = re.compile(r"-?\d+,\d+(?:e[-+]?\d+)?%?", re.I)


def rows_under(header: re.Pattern[str], text: str) -> Iterator[dict[str, str]]:
    """The cells that are not empty. The pattern's first group is the separator."""
    start = only(list(header.finditer(text)))
    rows = csv.reader(io.StringIO(text[start.start() :]), delimiter=start[1], skipinitialspace=True)
    try:
        names = [name.strip() for name in next(rows)]
        # A benchmark's own counters keep their case, unless the whole header has lost it.
        names = names if names[0].islower() else [name.lower() for name in names]
        while not names[-1]:
            names.pop()
        for row in rows:
            cells = [cell.strip() for cell in row]
            if start[1] == ";":
                cells = [c.replace(",", ".") if _DECIMAL_COMMA.fullmatch(c) else c for c in cells]
            # Google Benchmark leaves the counters off a row that reports an error.
            failed = dict(zip(names, cells, strict=False)).get("error_occurred")
            if failed or (len(cells) >= len(names) and any(cells)):
                yield {name: cell for name, cell in zip(names, cells, strict=False) if cell}
            # Anything else is a log line.
            elif len(cells) > 1 and re.fullmatch(r"[\d.e+-]*", cells[1]) and any(cells):
                raise truncated(f"the row of {cells[0]!r:.60} is not whole")
    except csv.Error as error:
        raise FormatError(f"its CSV is damaged: {error}") from None
