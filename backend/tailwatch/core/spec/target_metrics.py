"""`target.metrics` and `target.annotations`: where a target tells its own figures."""

from typing import Annotated

from pydantic import BeforeValidator, Field

from tailwatch.core.metrics.definitions import MAX_SUBJECT
from tailwatch.core.quantities import HOUR, MILLISECOND, Duration
from tailwatch.core.spec.load_parts import UrlPath
from tailwatch.core.spec.section import Section, ShortName, as_list, matching

MAX_KEPT = 50
"""Each becomes up to four series, for each scenario."""

Pattern = Annotated[
    str, matching(rf"[^\x00-\x1f\x7f-\x9f]{{1,{MAX_SUBJECT}}}", "a name, in which * is any text")
]


class Annotations(Section):
    shorthand = "path"

    path: UrlPath | None = None
    """Without one, they are read from the target's output once it has stopped."""
    port: ShortName | None = None
    keep: Annotated[list[Pattern], BeforeValidator(as_list), Field(max_length=MAX_KEPT)] = Field(
        ["*"]
    )


class Metrics(Annotations):
    path: UrlPath = "/metrics"
    every: Annotated[Duration, Field(ge=100 * MILLISECOND, le=HOUR)] | None = None
    """Gauges are then read under load, which the target pays for within the window."""
