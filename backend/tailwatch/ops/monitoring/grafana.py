"""Addresses of the dashboards in dashboards/grafana."""

from datetime import datetime, timedelta
from urllib.parse import urlencode

from django.conf import settings

from tailwatch.apps.runs.models import Run

# A run's last figures are scraped after it has ended.
MARGIN = timedelta(seconds=20)


def run_url(run: Run) -> str | None:
    if not settings.GRAFANA_URL:
        return None
    query = {
        "from": _milliseconds(run.created_at),
        "to": _milliseconds(run.ended_at + MARGIN) if run.ended_at else "now",
        "var-project": run.project.name,
        "var-run": run.id,
    }
    return f"{settings.GRAFANA_URL}/d/tailwatch-live?{urlencode(query)}"


def _milliseconds(time: datetime) -> int:
    return int(time.timestamp() * 1000)
