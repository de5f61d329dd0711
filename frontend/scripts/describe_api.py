"""Writes what the dashboard knows of the backend into a folder: the API and the metrics."""

import json
import os
import sys
from pathlib import Path

import django

from tailwatch.core.metrics.definitions import METRICS, TARGET_METRICS


def main(folder: Path) -> None:
    os.environ["DJANGO_SETTINGS_MODULE"] = "tailwatch.site.settings"
    django.setup()
    from tailwatch.site.api import api

    metrics = {
        name: {"label": each.label, "unit": each.unit, "higherIsBetter": each.higher_is_better}
        for name, each in (METRICS | TARGET_METRICS).items()
    }
    for name, content in (("openapi.json", api.get_openapi_schema()), ("metrics.json", metrics)):
        (folder / name).write_text(json.dumps(content, indent=2) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
