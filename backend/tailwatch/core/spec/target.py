"""How the target is started, deployed or reached, and what runs beside it."""

import ssl
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, field_validator, model_validator

from tailwatch.core.quantities import (
    HOUR,
    MILLISECOND,
    MINUTE,
    SECOND,
    Count,
    Duration,
    Number,
    Size,
)
from tailwatch.core.spec.load_parts import LoadHeaders, UrlPath
from tailwatch.core.spec.references import referring_to
from tailwatch.core.spec.scripts import Command, Environment, Filled, InnerPath, Script
from tailwatch.core.spec.section import (
    HeaderValue,
    HttpToken,
    Section,
    ShortName,
    as_list,
    error_at,
    matching,
)
from tailwatch.core.spec.target_metrics import Annotations, Metrics
from tailwatch.core.spec.urls import BaseUrl, percent_encoded

_OF_A_PROCESS = {
    *("tls", "ready_port", "cores", "numa_node", "metrics", "annotations"),
    *("cpu_limit", "memory_limit", "descriptor_limit"),
}
_OF_OUR_OWN = {"ports", "helpers", "upstream", "templates", "before_start", "teardown"}


def _in_place(value: object) -> object:
    paths = [value] if isinstance(value, str) else value
    if isinstance(paths, list) and all(isinstance(path, str) for path in paths):
        return {path: path for path in paths}
    return value


def _certificates(text: str) -> str:
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=text)
    except (ssl.SSLError, TypeError, ValueError):
        raise ValueError(
            "must be the text of PEM certificates, from -----BEGIN CERTIFICATE----- on"
        ) from None
    return text


_ReadyPath = Annotated[
    str, referring_to(advice="a path is not filled in"), AfterValidator(percent_encoded)
]


class Upstream(Section):
    """The test server, started behind a target that is a proxy."""

    body_size: Annotated[Size, Field(le=2**30)] = 10
    status: Annotated[Count, Field(ge=200, le=599)] = 200
    headers: dict[HttpToken, HeaderValue] = Field(default_factory=dict)
    delay: Annotated[Duration, Field(le=MINUTE)] = 0
    tls: bool = False


class Process(Section):
    ready_timeout: Annotated[Duration, Field(ge=100 * MILLISECOND, le=HOUR)] = 30 * SECOND
    env: Environment = Field(default_factory=dict)
    ports: Annotated[list[ShortName], BeforeValidator(as_list), Field(max_length=16)] = Field([])
    templates: Annotated[
        dict[InnerPath, InnerPath], BeforeValidator(_in_place), Field(max_length=50)
    ] = Field({})
    """The file to write, and the file that it is filled in from."""
    files: Annotated[dict[InnerPath, Filled], Field(max_length=50)] = Field({})


class Helper(Process):
    shorthand = "start"

    start: Command
    ready: Annotated[_ReadyPath, matching(r"tcp|none|/.*", "a path, tcp or none")] = "tcp"
    ready_command: Command | None = None
    prepare: Script | None = None
    host: Literal["target", "generator"] = "target"


class VersionProbe(Section):
    """Where a running service says which version it is. With neither key, the body's first line."""

    shorthand = "path"

    path: UrlPath | None = None
    header: HttpToken | None = None
    key: Annotated[str, Field(min_length=1, max_length=200)] | None = None

    @model_validator(mode="after")
    def _one_place(self) -> Self:
        if self.header and self.key:
            raise ValueError("give header or key, not both")
        return self


class Target(Process):
    start: Command | None = None
    deploy: Script | None = None
    teardown: Script | None = None
    url: BaseUrl | None = None
    ready: Annotated[_ReadyPath, matching(r"tcp|/.*", "a path that starts with /, or tcp")] = "/"
    ready_port: ShortName | None = None
    tls: bool = False
    verify_tls: bool = True
    tls_ca: Annotated[str, AfterValidator(_certificates)] | None = None
    headers: LoadHeaders = Field({})
    version: VersionProbe | None = None
    upstream: Upstream | None = None
    metrics: Metrics | None = None
    annotations: Annotations | None = None
    helpers: Annotated[dict[ShortName, Helper], Field(max_length=16)] = Field({})
    before_start: Script | None = None
    before_trial: Script | None = None
    after_trial: Script | None = None
    cores: Annotated[Count, Field(ge=1, le=8192)] | None = None
    numa_node: Annotated[Count, Field(ge=0, le=1023)] | None = None
    cpu_limit: Annotated[Number, Field(ge=0.01, le=8192)] | None = None
    memory_limit: Annotated[Size, Field(ge=2**20, le=2**50)] | None = None
    descriptor_limit: Annotated[Count, Field(ge=16, le=2**30)] | None = None

    @field_validator("upstream", "metrics", "annotations", mode="before")
    @classmethod
    def _switch(cls, value: Any) -> Any:
        switches: dict[str, Any] = {"true": {}, "yes": {}, "false": None, "no": None}
        return switches.get(value.lower(), value) if isinstance(value, str) else value

    @model_validator(mode="after")
    def _keys_go_together(self) -> Self:
        way, *others = [key for key in ("url", "deploy", "start") if getattr(self, key)] or [
            "start"
        ]
        unusable = {
            "start": {"teardown", "verify_tls", "tls_ca", "version"},
            "deploy": _OF_A_PROCESS | {"version"},
            "url": _OF_A_PROCESS | _OF_OUR_OWN,
        }[way]
        for key in [*others, *sorted(unusable & self.model_fields_set)]:
            raise error_at(key, message=f"does not go with {way}")
        if self.tls_ca and not self.verify_tls:
            raise error_at("tls_ca", message="does not go with verify_tls: false")
        if self.deploy and not self.teardown:
            raise error_at("teardown", message="is required", kind="missing")
        if self.is_remote and self.ready == "tcp":
            raise error_at("ready", message=f"must be a path with {way}")
        if self.ready_port and self.ready_port not in self.ports:
            raise error_at("ready_port", message="is not one of the target's ports")
        for key, figures in (("metrics", self.metrics), ("annotations", self.annotations)):
            if figures and figures.port and figures.port not in self.ports:
                raise error_at(key, "port", message="is not one of the target's ports")
            if figures and figures.port and not figures.path:
                raise error_at(key, "port", message="needs a path")
        for name in {"target", "upstream" if self.upstream else ""} & self.helpers.keys():
            raise error_at("helpers", name, message="this name is taken")
        return self

    @property
    def is_remote(self) -> bool:
        """Its processes are not ours to see."""
        return bool(self.url or self.deploy)

    @property
    def scripts(self) -> list[Script]:
        """Those of each trial."""
        each = (self.before_start, self.deploy, self.before_trial, self.after_trial, self.teardown)
        return [script for script in each if script]

    @property
    def longest_preparation(self) -> int:
        """All that a trial may take besides its load."""
        waits = sum(each.ready_timeout for each in (self, *self.helpers.values()))
        return waits + sum(script.timeout for script in self.scripts)
