"""How the target is profiled, and whether that happens unasked."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from tailwatch.core.quantities import HOUR, MILLISECOND, MINUTE, SECOND, Duration
from tailwatch.core.spec.scripts import Environment, Script
from tailwatch.core.spec.section import Section, error_at, matching

FoldedUnit = Literal["cpu", "ns", "bytes", "count"]


class Profiling(Section):
    shorthand = "automatic"

    automatic: bool = True
    method: Literal["auto", "perf", "snapshots"] = "auto"
    command: Script | None = None
    unit: FoldedUnit = "cpu"
    sample_type: Annotated[str, matching(r"[!-~]{1,100}", "a name")] | None = None
    env: Environment = Field(default_factory=dict)
    duration: Annotated[Duration, Field(ge=10 * MILLISECOND, le=10 * MINUTE)] | None = None
    budget: Annotated[Duration, Field(ge=SECOND, le=HOUR)] = MINUTE

    @model_validator(mode="after")
    def _keys_go_together(self) -> Self:
        if self.command and self.method != "auto":
            raise error_at("method", message="does not go with command")
        if not self.command and (self.unit != "cpu" or self.sample_type):
            raise error_at("sample_type" if self.sample_type else "unit", message="needs command")
        return self
