"""A gauge from a mapping."""

from collections.abc import Mapping
from typing import TypeVar

from prometheus_client.core import GaugeMetricFamily

Labels = TypeVar("Labels", str, tuple[str, ...])


def gauge(
    name: str, description: str, labels: str, values: Mapping[Labels, float | None]
) -> GaugeMetricFamily:
    """`labels` has spaces between its names. A value of None and an empty label are left out."""
    family = GaugeMetricFamily(f"tailwatch_{name}", description)
    for key, value in values.items():
        if value is not None:
            named = zip(labels.split(), [key] if isinstance(key, str) else key, strict=False)
            family.add_sample(family.name, {label: text for label, text in named if text}, value)
    return family
