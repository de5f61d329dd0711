"""A scenario's `watch`: the metrics that decide its verdict."""

from typing import Annotated, Generic, Self, TypeVar

from pydantic import Field, SerializerFunctionWrapHandler, model_serializer, model_validator

from tailwatch.results.metrics import METRICS
from tailwatch.spec.quantities import Duration, Number, Percent, Size
from tailwatch.spec.section import Section
from tailwatch.stats.verdict import Rule

Limit = TypeVar("Limit")


class Watched(Section, Generic[Limit]):
    shorthand = "threshold"

    threshold: Annotated[Percent, Field(gt=0)] | None = None
    max: Limit | None = None
    min: Limit | None = None

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if self.threshold is None and self.max is None and self.min is None:
            raise ValueError("give a threshold such as 3%, or a limit such as {max: 2ms}")
        return self


class Watch(Section):
    p50: Watched[Duration] | None = None
    p90: Watched[Duration] | None = None
    p99: Watched[Duration] | None = None
    p999: Watched[Duration] | None = None
    mean: Watched[Duration] | None = None
    max: Watched[Duration] | None = None
    throughput: Watched[Number] | None = None
    requests: Watched[Number] | None = None
    errors: Watched[Number] | None = None
    error_rate: Watched[Percent] | None = None
    cpu_per_request: Watched[Duration] | None = None
    rss: Watched[Size] | None = None
    vsz: Watched[Size] | None = None
    startup: Watched[Duration] | None = None

    @model_validator(mode="before")
    @classmethod
    def _no_empty_metric(cls, value: object) -> object:
        """`p99:` alone would otherwise be dropped, and so silently not watched."""
        if isinstance(value, dict):
            return {metric: {} if item is None else item for metric, item in value.items()}
        return value

    @model_serializer(mode="wrap")
    def _only_watched(self, serialize: SerializerFunctionWrapHandler) -> dict[str, object]:
        return {metric: item for metric, item in serialize(self).items() if item is not None}

    def rules(self) -> dict[str, Rule]:
        return {
            metric: METRICS[metric].rule(watched.threshold, watched.max, watched.min)
            for metric, watched in self
            if watched is not None
        }
