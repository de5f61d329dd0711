"""Adds an import's values to the project's series. Call it in a transaction."""

from collections.abc import Iterable, Mapping

from tailwatch.apps.imports.content import Batch
from tailwatch.apps.imports.models import Import, StoredBatch
from tailwatch.apps.projects.models import Commit
from tailwatch.apps.series.models import IMPORTED, Point, Series

DEFAULT_THRESHOLD = 0.05
ROWS_AT_ONCE = 2000

_Key = tuple[str, str, str]


def store_batches(source: Import, batches: Mapping[Commit, list[Batch]]) -> list[Series]:
    """Returns the series whose values or threshold it changed."""
    series, changed = _series_for(source, (each for own in batches.values() for each in own))
    points = Point.objects.filter(series__in=series.values(), commit__in=batches)
    known = {row[:2]: row[2] for row in points.values_list("series", "commit", "value")}
    new_points, new_batches, unchanged = [], [], 0
    for commit, own in batches.items():
        for batch in own:
            values = {
                series[batch.scenario, batch.tool, each.metric]: each.value
                for each in batch.values()
            }
            news = [
                Point(series=each, commit=commit, depth=commit.depth, source=source, value=value)
                for each, value in values.items()
                if known.get((each.id, commit.id)) != value
            ]
            unchanged += len(values) - len(news)
            new_points += news
            if news:
                content = batch.model_dump(mode="json")
                new_batches.append(StoredBatch(source=source, commit=commit, content=content))
    Point.objects.bulk_create(
        new_points,
        ROWS_AT_ONCE,
        update_conflicts=True,
        unique_fields=["series", "commit"],
        update_fields=["value", "source"],
    )
    StoredBatch.objects.bulk_create(new_batches, ROWS_AT_ONCE // 10)
    replaced = sum((point.series_id, point.commit_id) in known for point in new_points)
    source.store(added=len(new_points) - replaced, replaced=replaced, unchanged=unchanged)
    return sorted(changed | {point.series for point in new_points}, key=lambda each: each.id)


def _series_for(source: Import, batches: Iterable[Batch]) -> tuple[dict[_Key, Series], set[Series]]:
    """Returns the series by key, and the set of those whose threshold changed."""
    watched = {
        (batch.scenario, batch.tool, value.metric): value.watched
        for batch in batches
        for value in batch.values()
    }
    setup = {"machine_class": IMPORTED, "workload": IMPORTED, "pairing": "sequential"}
    series = {
        key: each
        for each in source.project.series.filter(**setup)
        if (key := (each.scenario, each.tool, each.metric)) in watched
    }
    moved = {
        each
        for each in series.values()
        if source.threshold and each.threshold not in (None, source.threshold)
    }
    for each in moved:
        each.threshold = source.threshold
    Series.objects.filter(id__in=[each.id for each in moved]).update(threshold=source.threshold)
    threshold = source.threshold or DEFAULT_THRESHOLD
    new = {
        (scenario, tool, metric): Series(
            project=source.project,
            scenario=scenario,
            tool=tool,
            metric=metric,
            threshold=threshold if is_watched else None,
            **setup,
        )
        for (scenario, tool, metric), is_watched in watched.items()
        if (scenario, tool, metric) not in series
    }
    Series.objects.bulk_create(new.values(), ROWS_AT_ONCE)
    return series | new, moved
