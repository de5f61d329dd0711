"""The keys of a scenario, each checked alone. `Scenario` checks them together."""

from typing import Annotated, Literal

from pydantic import (
    BeforeValidator,
    Field,
)
from pydantic.json_schema import SkipJsonSchema

from tailwatch.core.metrics.definitions import (
    LoadKind,
)
from tailwatch.core.quantities import HOUR, MILLISECOND, MINUTE, SECOND, Duration, Percent
from tailwatch.core.spec.command import BenchmarkCommand
from tailwatch.core.spec.load import Load
from tailwatch.core.spec.load_parts import Capacity
from tailwatch.core.spec.section import Section, ShortName, matching
from tailwatch.core.spec.sweep import Case, Sweep
from tailwatch.core.spec.watch import Watch

ScenarioName = Annotated[
    str, matching(r"[^\x00-\x1f\x7f-\x9f]{1,100}", "a name of 1 to 100 printable characters")
]
Parameters = Annotated[
    dict[ShortName, Annotated[str, matching(r"[^\x00]*", "text")]], Field(max_length=100)
]
Pause = Annotated[Duration, Field(le=5 * MINUTE)]
TrialLength = Annotated[Duration, Field(ge=10 * MILLISECOND, le=HOUR)]


def _as_list(value: object) -> object:
    return [value] if isinstance(value, dict) else value


def _auto(value: object) -> object:
    if not isinstance(value, str) or any(map(str.isdigit, value)):
        return value
    if value.strip().lower() != "auto":
        raise ValueError(f"{value!r} is not auto, 0, or a duration such as 10s")
    return None


class ScenarioKeys(Section):
    load: Annotated[list[Load], BeforeValidator(_as_list), Field(min_length=1, max_length=16)] = (
        Field(default=[Load()])
    )
    command: BenchmarkCommand | None = None
    warmup: Annotated[Annotated[Duration, Field(le=HOUR)] | None, BeforeValidator(_auto)] = None
    """None is `auto`."""
    duration: TrialLength = SECOND
    min_duration: TrialLength | None = None
    pairing: Literal["auto", "sliced", "sequential"] = "auto"
    budget: Annotated[Duration, Field(gt=0, le=2 * HOUR)] | None = None
    watch: Watch = Watch({})
    formerly: ScenarioName | None = None
    parameters: Parameters = Field(default={})
    soak: Annotated[Duration, Field(ge=SECOND, le=7 * 24 * HOUR)] | None = None
    max_error_rate: Annotated[Percent, Field(le=1)] | None = None
    pause: Pause | None = None
    sweep: Sweep = Field(default={})
    case: SkipJsonSchema[Case | None] = None

    def loads_of(self, kind: LoadKind) -> list[Load]:
        return [load for load in self.load if load.kind == kind]

    @property
    def subjects(self) -> list[str]:
        """The names of its loads and of their requests."""
        names = (each.name for load in self.load for each in load.with_requests)
        return list(dict.fromkeys(filter(None, names)))

    def senders_of(self, subject: str) -> list[tuple[Load, float]]:
        """Each with the share of it that is the subject. A replay may hold any name."""
        if whole := [(load, 1.0) for load in self.load if subject in ("", load.name)]:
            return whole
        mixed = [
            (load, request.weight / sum(each.weight for each in load.requests))
            for load in self.load
            for request in load.requests
            if request.name == subject
        ]
        return mixed or [(load, 1.0) for load in self.load if load.has_any_names]

    @property
    def capacity(self) -> Capacity | None:
        return self.load[0].capacity if self.load else None

    @property
    def why_not_sliced(self) -> str | None:
        if self.command:
            return "a command runs for one side at a time"
        if self.capacity:
            return "a search for capacity saturates the target"
        if tool := next((load.tool for load in self.load if load.tool), None):
            return f"{tool.name} loads one side at a time"
        if self.loads_of("handshakes"):
            return "handshakes go to one side at a time"
        if any(load.calls_a_helper for load in self.load):
            return "each side has its own request source or collector"
        return "idle connections go to one side at a time" if self.loads_of("idle") else None
