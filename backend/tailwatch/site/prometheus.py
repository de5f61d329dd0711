"""`/metrics`: the latest result of each series. No label holds a commit or a run."""

from collections.abc import Iterator
from hmac import compare_digest

from django.conf import settings
from django.db.models import Count
from django.http import HttpRequest, HttpResponse
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from tailwatch.findings.models import Finding
from tailwatch.fleets.models import Fleet
from tailwatch.projects.models import Project
from tailwatch.runs.models import Run, RunState
from tailwatch.series.models import OWN_TOOL, Point
from tailwatch.stats.verdict import Verdict

_SERIES_LABELS = ["project", "scenario", "metric", "tool"]


class Results(Collector):
    def collect(self) -> Iterator[GaugeMetricFamily]:
        value = GaugeMetricFamily(
            "tailwatch_result", "The newest commit's value, in its unit", labels=_SERIES_LABELS
        )
        change = GaugeMetricFamily(
            "tailwatch_result_change", "Its change from the baseline", labels=_SERIES_LABELS
        )
        regressed = GaugeMetricFamily(
            "tailwatch_result_regressed", "1 if that change is a regression", labels=_SERIES_LABELS
        )
        key = [f"series__{field}" for field in ("project__name", "scenario", "metric", "tool")]
        latest = Point.objects.filter(commit__on_branch=True).order_by(
            *key, "-commit__depth", "-id"
        )
        for row in latest.distinct(*key).values_list(*key, "value", "change", "verdict"):
            # Our own generator's results have no label for it, as before there were other tools.
            labels = list(row[:3] if row[3] == OWN_TOOL else row[:4])
            value.add_metric(labels, row[4])
            if row[5] is not None:
                change.add_metric(labels, row[5])
            if row[6]:
                regressed.add_metric(labels, row[6] == Verdict.REGRESSED)
        yield from (value, change, regressed)


class Platform(Collector):
    def collect(self) -> Iterator[GaugeMetricFamily]:
        runs = GaugeMetricFamily("tailwatch_runs", "Runs in each state", labels=["state"])
        by_state = dict(Run.objects.values_list("state").annotate(Count("id")))
        for state in RunState:
            runs.add_metric([state], by_state.get(state, 0))
        findings = GaugeMetricFamily("tailwatch_open_findings", "Open findings", labels=["project"])
        still_open = Finding.objects.filter(Finding.UNRESOLVED)
        by_project = dict(still_open.values_list("project").annotate(Count("id")))
        for project_id, name in Project.objects.values_list("id", "name"):
            findings.add_metric([name], by_project.get(project_id, 0))
        stuck = GaugeMetricFamily(
            "tailwatch_stuck_leases", "Leases that cannot be destroyed", labels=["fleet"]
        )
        for fleet in Fleet.objects.only("name"):
            stuck.add_metric([fleet.name], fleet.live_leases().filter(stuck=True).count())
        yield from (runs, findings, stuck)


def metrics(request: HttpRequest) -> HttpResponse:
    offered = request.headers.get("Authorization", "").encode()
    if not (
        settings.METRICS_TOKEN
        and compare_digest(offered, f"Bearer {settings.METRICS_TOKEN}".encode())
    ):
        return HttpResponse("Send TAILWATCH_METRICS_TOKEN as a bearer token.", status=401)
    registry = CollectorRegistry()
    registry.register(Results())
    registry.register(Platform())
    return HttpResponse(generate_latest(registry), content_type=CONTENT_TYPE_LATEST)
