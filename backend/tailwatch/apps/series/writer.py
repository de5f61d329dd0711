"""Adds a comparison's figures to the project's series."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from django.db import models

from tailwatch.apps.findings.models import Finding
from tailwatch.apps.runs.models import Comparison
from tailwatch.apps.series.benchmark_history import join_short_names
from tailwatch.apps.series.models import IMPORTED, Point, Series
from tailwatch.apps.series.renames import present_name, record_renames
from tailwatch.core.results.comparison import MetricValue
from tailwatch.core.spec.scenario import Scenario


def record_points(
    comparison: Comparison,
    base_values: Iterable[MetricValue],
    scenarios: Mapping[str, Scenario],
    machine_class: str,
) -> None:
    """Head's points replace any it had. Base gets points only where it has none."""
    result, head = comparison.outcome, comparison.head
    record_renames(head, scenarios)
    names = {name: present_name(head.project_id, name, head.depth) for name in scenarios}
    workloads = {name: scenario.workload_hash() for name, scenario in scenarios.items()}
    pairings = {scenario.name: scenario.pairing for scenario in result.scenarios}
    changes = {(each.scenario, each.metric): each for each in result.unwatched + result.metrics}

    def line_of(value: MetricValue) -> dict[str, Any]:
        return {
            "project_id": head.project_id,
            "scenario": names[value.scenario],
            "metric": value.metric,
            "tool": scenarios[value.scenario].tool,
            "machine_class": machine_class,
            "workload": workloads[value.scenario],
        }

    def add(value: MetricValue, **fields: object) -> None:
        manner = {"pairing": pairings[value.scenario], "method": result.method}
        series = Series.objects.get_or_create(**line_of(value) | manner)[0]
        figures = value.model_dump(include={"value", "low", "high"})
        series.points.create(comparison=comparison, **figures, **fields)

    def points_on_line(value: MetricValue) -> models.QuerySet[Point]:
        return Point.objects.filter(series__in=Series.objects.filter(**line_of(value)))

    base_values = list(base_values)
    join_benchmark_histories(comparison, base_values, scenarios)
    for value in result.values:
        change = changes.get((value.scenario, value.metric))
        points_on_line(value).filter(commit=comparison.head).delete()
        add(
            value,
            commit=comparison.head,
            change=change.change if change else None,
            verdict=change.verdict if change and change in result.metrics else "",
        )
    for value in base_values:
        if not points_on_line(value).filter(commit=comparison.base).exists():
            add(value, commit=comparison.base)


def join_benchmark_histories(
    comparison: Comparison, base_values: Sequence[MetricValue], scenarios: Mapping[str, Scenario]
) -> None:
    """Base goes first, since head may have gained a second benchmark of some name."""
    head, project = comparison.head, comparison.head.project
    sides = ((comparison.base, base_values), (head, comparison.outcome.values))
    for name in (name for name, scenario in scenarios.items() if scenario.command):
        present = present_name(project.id, name, head.depth)
        series = project.series.filter(scenario=present).exclude(workload=IMPORTED)
        for commit, values in sides:
            if commit and (metrics := {each.metric for each in values if each.scenario == name}):
                join_short_names(series, project.findings.filter(Finding.MEASURED), commit, metrics)
