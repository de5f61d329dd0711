"""A line's points in full, each with its commit and its base."""

from typing import Any

from django.db.models import Case, F, When

from tailwatch.apps.series.columns import rows_of
from tailwatch.apps.series.lines import Line

_OWN = ("comparison_id", "value", "low", "high", "change")
_OF_COMMIT = ("sha", "subject", "author_name", "committed_at")
_OF_SERIES = ("tool", "pairing", "machine_class", "workload", "method")


def point_dicts(line: Line) -> list[dict[str, Any]]:
    """Returns dicts shaped like the API's `PointOut`. Building models would be much slower."""
    ids = line.points["id"].tolist()
    rows = rows_of(ids).values(
        *("id", "series_id", "source_id", "verdict", *_OWN),
        base=Case(When(change__isnull=False, then="comparison__base__sha")),
        **{name: F(f"commit__{name}") for name in _OF_COMMIT},
    )
    by_id = {row["id"]: row for row in rows}
    setups = {
        key: {name: getattr(each, name) for name in _OF_SERIES} for key, each in line.series.items()
    }
    return [
        {
            "commit": {name: row[name] for name in _OF_COMMIT},
            **{name: row[name] for name in _OWN},
            "import_id": row["source_id"],
            "base": row["base"],
            "verdict": row["verdict"] or None,
            **setups[row["series_id"]],
        }
        # A point may have been replaced since the line was read.
        for row in filter(None, map(by_id.get, ids))
    ]
