"""Writes what the dashboard knows of the backend into a folder: its API, metrics and channels."""

import json
import math
import os
import sys
from pathlib import Path
from typing import Any

import django
from django.utils.module_loading import import_string

from tailwatch.adapters.channels import CHANNEL_KINDS
from tailwatch.adapters.channels.base import ChannelKind
from tailwatch.core.metrics.metric import Metric
from tailwatch.core.metrics.names import FIXED_KEYS, GROWTH, OWN_KEY, metric_named, split_name
from tailwatch.core.results.sweeps import SHAPES
from tailwatch.core.units import SCALES, Unit

# The dashboard's tests check that it reads these names as the backend does.
EXAMPLES = [
    *("cart.p99", "BM_copy/min_time:0.5.time", "queries.higher:per_request", "a.higher:average_x"),
    *("higher:fps", "lower:p95 (ns)", "a.lower:b (bytes)", "throughput.growth", "cart.p50.growth"),
]


def describe(metric: Metric) -> dict[str, Any]:
    return {
        "label": metric.label,
        "unit": metric.unit,
        "higherIsBetter": metric.higher_is_better,
        "source": metric.source,
    }


def describe_metrics() -> dict[str, Any]:
    return {
        "metrics": {key: describe(metric) for key, metric in FIXED_KEYS.items()},
        "ownKey": OWN_KEY.pattern,
        "growthKey": GROWTH,
        "growthShapes": [
            {"name": name, "below": below if math.isfinite(below) else None}
            for name, (_, below) in SHAPES.items()
        ],
        "scales": SCALES,
        "unitsComparedByDifference": [unit for unit in Unit if unit.changes_by_difference],
    }


def describe_example(name: str) -> dict[str, Any]:
    return {"name": name, "subject": split_name(name)[0], "metric": describe(metric_named(name))}


def describe_channel(kind: ChannelKind) -> dict[str, Any]:
    address = {"label": kind.address_label, "hint": kind.address_hint, "type": kind.address_type}
    return {"title": kind.title, "address": address, "signed": kind.check_secret is not None}


def main(folder: Path) -> None:
    os.environ["DJANGO_SETTINGS_MODULE"] = "tailwatch.site.settings"
    django.setup()
    api = import_string("tailwatch.site.api.api")
    files = {
        "openapi.json": api.get_openapi_schema(),
        "metrics.json": describe_metrics(),
        "metric-examples.json": [describe_example(name) for name in EXAMPLES],
        "channels.json": {name: describe_channel(kind) for name, kind in CHANNEL_KINDS.items()},
    }
    for name, content in files.items():
        (folder / name).write_text(json.dumps(content, indent=2) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
