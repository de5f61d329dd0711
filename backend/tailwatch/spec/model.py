"""The whole spec, and the part of it that builds and starts the target."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, field_validator

from tailwatch.spec.quantities import (
    HOUR,
    MILLISECOND,
    MINUTE,
    SECOND,
    Count,
    Duration,
    Number,
    Size,
)
from tailwatch.spec.scenario import Scenario, ScenarioName
from tailwatch.spec.section import HeaderValue, HttpToken, Section, matching

SPEC_VERSION = 1


def _join_lines(value: object) -> object:
    if isinstance(value, list) and all(isinstance(line, str) for line in value):
        return "\n".join(value)
    return value


Command = Annotated[str, BeforeValidator(_join_lines), matching(r"\s*\S[^\x00]*", "a command")]
Environment = dict[
    Annotated[str, matching(r"[A-Za-z_][A-Za-z0-9_]*", "a variable's name")],
    Annotated[str, matching(r"[^\x00]*", "text")],
]


class Build(Section):
    shorthand = "run"

    run: Command
    timeout: Annotated[Duration, Field(ge=SECOND, le=2 * HOUR)] = 30 * MINUTE
    env: Environment = Field(default_factory=dict)


class Upstream(Section):
    """The test server, started behind a target that is a proxy."""

    body_size: Annotated[Size, Field(le=2**30)] = 10
    status: Annotated[Count, Field(ge=200, le=599)] = 200
    headers: dict[HttpToken, HeaderValue] = Field(default_factory=dict)
    delay: Annotated[Duration, Field(le=MINUTE)] = 0
    tls: bool = False


class Target(Section):
    start: Command
    ready: Annotated[str, matching(r"tcp|/[!-~]*", "a path that starts with /, or tcp")] = "/"
    ready_timeout: Annotated[Duration, Field(ge=100 * MILLISECOND, le=HOUR)] = 30 * SECOND
    tls: bool = False
    env: Environment = Field(default_factory=dict)
    upstream: Upstream | None = None
    cores: Annotated[Count, Field(ge=1, le=8192)] | None = None
    numa_node: Annotated[Count, Field(ge=0, le=1023)] | None = None
    cpu_limit: Annotated[Number, Field(ge=0.01, le=8192)] | None = None
    memory_limit: Annotated[Size, Field(ge=2**20, le=2**50)] | None = None
    descriptor_limit: Annotated[Count, Field(ge=16, le=2**30)] | None = None

    @field_validator("upstream", mode="before")
    @classmethod
    def _switch(cls, value: Any) -> Any:
        switches: dict[str, Any] = {"true": {}, "yes": {}, "false": None, "no": None}
        return switches.get(value.lower(), value) if isinstance(value, str) else value


class Spec(Section):
    version: Literal[1] = 1
    setup: Build | None = None
    build: Build | None = None
    target: Target
    scenarios: Annotated[dict[ScenarioName, Scenario], Field(min_length=1, max_length=100)]

    @field_validator("version", mode="before")
    @classmethod
    def _known_version(cls, value: object) -> int:
        if str(value) != str(SPEC_VERSION):
            raise ValueError(f"this Tailwatch reads version {SPEC_VERSION}, not {value}")
        return SPEC_VERSION

    @field_validator("scenarios", mode="before")
    @classmethod
    def _bare_names(cls, value: object) -> object:
        if isinstance(value, dict):
            return {name: {} if item is None else item for name, item in value.items()}
        return value

    @field_validator("scenarios")
    @classmethod
    def _one_heir_each(cls, scenarios: dict[str, Scenario]) -> dict[str, Scenario]:
        taken = set(scenarios)
        for name, scenario in scenarios.items():
            if scenario.formerly in taken:
                raise ValueError(f"{name} cannot be formerly {scenario.formerly}: another has it")
            if scenario.formerly:
                taken.add(scenario.formerly)
        return scenarios
