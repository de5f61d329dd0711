"""Whether a scenario can have the figures of the target's own that it watches."""

from collections.abc import Iterator

from tailwatch.core.metrics.definitions import TARGET_METRICS, is_target_metric, split_name
from tailwatch.core.spec.conflicts import Conflict
from tailwatch.core.spec.scenario import Scenario
from tailwatch.core.spec.target import Target

_OF_ANNOTATIONS = ("per_request", "time_per_request", "average_time", "total_time")


def target_watch_conflicts(target: Target, scenario: Scenario) -> Iterator[Conflict]:
    for name in scenario.watch.root:
        plain = split_name(name)[1]
        if scenario.command:
            if plain in TARGET_METRICS:
                yield ("watch", name), "is a target's metric, and a command has no target"
        elif is_target_metric(plain) and (why := _why_untold(target, scenario, plain)):
            yield ("watch", name), why


def _why_untold(target: Target, scenario: Scenario, plain: str) -> str | None:
    plain = plain.removeprefix("higher:")
    keys = ["metrics"] * (plain != "total_time") + ["annotations"] * (plain in _OF_ANNOTATIONS)
    given = [source for key in keys if (source := getattr(target, key))]
    if not given:
        return "needs " + " or ".join(f"target.{key}" for key in keys)
    if scenario.soak and not any(source.path for source in given):
        return "needs a path in target.annotations, since a soak's target does not stop"
    if plain.endswith("per_request") and (scenario.capacity or not scenario.loads_of("requests")):
        return "needs a load of requests that is not a search for capacity"
    return None
