"""A gauge from a mapping."""

from collections.abc import Mapping
from typing import TypeVar

from prometheus_client.core import GaugeMetricFamily

Labels = TypeVar("Labels", str, tuple[str, ...])


def gauge(
    name: str, meaning: str, labels: str, values: Mapping[Labels, float | None]
) -> GaugeMetricFamily:
    """`labels` has spaces between its names. A value of None is left out."""
    family = GaugeMetricFamily(f"tailwatch_{name}", meaning, labels=labels.split())
    for key, value in values.items():
        if value is not None:
            family.add_metric([key] if isinstance(key, str) else key, value)
    return family
