"""Carries a scenario's series over to its new name."""

from collections.abc import Callable, Mapping

from django.db.models import QuerySet
from django.forms import model_to_dict

from tailwatch.apps.projects.models import Commit
from tailwatch.apps.series.models import IMPORTED, Point, Rename, Series
from tailwatch.core.spec.scenario import Scenario


def record_renames(head: Commit, scenarios: Mapping[str, Scenario]) -> None:
    """Only the watched branch renames: a pull request may never be merged."""
    for name, scenario in scenarios.items():
        if scenario.formerly and head.on_branch:
            rename, is_news = Rename.objects.get_or_create(
                project=head.project,
                old=scenario.formerly,
                new=name,
                defaults={"depth": head.depth},
            )
            if is_news:
                _move_points(rename)


def present_name(project_id: int, name: str, depth: int) -> str:
    """What a scenario is called now, given its name at a commit."""
    return present_names(project_id)(name, depth)


def present_names(project_id: int) -> Callable[[str, int], str]:
    """`present_name`, for many names at the cost of one query."""
    renames = list(Rename.objects.filter(project=project_id).order_by("depth"))

    def present(name: str, depth: int) -> str:
        for rename in renames:
            if rename.depth > depth and name == rename.old:
                name = rename.new
        return name

    return present


def _move_points(rename: Rename) -> None:
    measured = Series.objects.exclude(workload=IMPORTED)
    for old in measured.filter(project=rename.project, scenario=rename.old):
        move_points(old, old.points.filter(commit__depth__lt=rename.depth), scenario=rename.new)


def move_points(old: Series, points: QuerySet[Point], **changed: str) -> None:
    """Moves points to the series whose key differs by `changed`. Its existing points win."""
    key = model_to_dict(old, exclude=["id", "project", "threshold"]) | changed
    defaults = {"threshold": old.threshold}
    new = Series.objects.get_or_create(project_id=old.project_id, defaults=defaults, **key)[0]
    points.filter(commit__in=new.points.values("commit")).delete()
    points.update(series=new)
    if not old.points.exists():
        old.delete()
