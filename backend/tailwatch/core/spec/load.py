"""A load: requests, TLS handshakes or idle connections."""

import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from tailwatch.core.metrics.definitions import LoadKind
from tailwatch.core.quantities import HOUR, MILLISECOND, SECOND, Count, Duration
from tailwatch.core.spec.bodies import BODY_KEYS, WithBody
from tailwatch.core.spec.load_parts import (
    Capacity,
    Expect,
    Idle,
    LoadHeaders,
    RateOrMax,
    Replay,
    Request,
    SourceAddress,
    Sources,
    SubjectName,
    Trace,
    UrlPath,
)
from tailwatch.core.spec.references import references
from tailwatch.core.spec.section import HttpToken, ShortName, as_list, error_at, matching
from tailwatch.core.spec.shape import Shape
from tailwatch.core.spec.tool import OWN_TOOL, Tool

MAX_REQUESTS = 64
DEFAULT_STREAMS = 100

_OF_ONE_REQUEST = ("method", "path", *BODY_KEYS, "shape")
_OF_REQUESTS = (
    *_OF_ONE_REQUEST,
    *("protocol", "requests", "expect", "replay", "request_source", "trace", "capacity"),
    "streams",
)
_UNUSABLE_WITH = {
    "idle": (*_OF_REQUESTS, "handshakes", "rps", "connections", "loop", "arrival", "link_speed"),
    "handshakes": _OF_REQUESTS,
    "replay": (*_OF_ONE_REQUEST, "requests", "request_source"),
    "request_source": ("requests", "shape"),
    "requests": ("shape",),
}


def _bits_a_second(value: object) -> object:
    if not isinstance(value, str):
        return value
    match = re.fullmatch(r"(\d{1,12}(?:\.\d{1,9})?) ?([kmg]?)(?:bit/s|bps)?", value.lower())
    if not match:
        raise ValueError(f"{value!r} is not a speed in bits a second, such as 100M or 10G")
    return int(Decimal(match[1]) * 1000 ** ["", "k", "m", "g"].index(match[2]))


class Load(WithBody):
    name: SubjectName | None = None
    tool: Tool | None = None
    rps: RateOrMax = None
    connections: Annotated[Count, Field(ge=1, le=1_000_000)] = 8
    workers: Annotated[Count, Field(ge=1, le=1024)] = 1
    loop: Literal["closed", "open"] = "closed"
    arrival: Literal["even", "poisson"] = "even"
    protocol: Literal["http1", "http2", "http3"] = "http1"
    streams: Annotated[Count, Field(ge=1, le=10_000)] = DEFAULT_STREAMS
    method: HttpToken = "GET"
    port: ShortName | None = None
    tls: bool | None = None
    path: UrlPath = "/"
    headers: LoadHeaders = Field(default={})
    shape: Shape | None = None
    timeout: Annotated[Duration, Field(ge=MILLISECOND, le=HOUR)] = 5 * SECOND
    requests: Annotated[list[Request], Field(max_length=MAX_REQUESTS)] = Field(default=[])
    expect: Expect | None = None
    handshakes: bool = False
    tls_version: Literal["1.2", "1.3"] | None = None
    tls_cipher: Annotated[str, matching(r"[A-Za-z0-9][\w-]{0,99}", "a suite's name")] | None = None
    tls_group: Literal["X25519", "P-256", "P-384"] | None = None
    tls_resume: bool = False
    idle: Idle | None = None
    replay: Replay | None = None
    request_source: SourceAddress | None = None
    capacity: Capacity | None = None
    trace: Trace | None = None
    sources: Sources | None = None
    link_speed: Annotated[int, BeforeValidator(_bits_a_second), Field(ge=1000)] | None = None
    hosts: Annotated[
        list[Annotated[Count, Field(ge=1, le=1024)]], BeforeValidator(as_list), Field(max_length=64)
    ] = Field(default=[])

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        for key, message in self._conflicts():
            raise error_at(*key, message=message)
        if not self.idle and self.connections % self.workers:
            raise ValueError(
                f"{self.connections} connections cannot be shared evenly by {self.workers} workers"
            )
        if (self.loop == "open" and not self.is_paced) or (self.arrival != "even" and not self.rps):
            raise ValueError("an open loop and Poisson arrivals need a rate: set rps")
        return self

    def _conflicts(self) -> Iterator[tuple[tuple[str | int, ...], str]]:
        # Not the keys that were given, since a frozen scenario gives them all.
        changed = {key for key, value in self if value != Load.model_fields[key].default}
        if self.tool:
            # A tool that takes a body gets it as a file, however it was written.
            takes_body = "body" in self.tool.driver.takes
            given = changed - ({"body_base64", "body_file"} if takes_body else set())
            yield from (((key,), why) for key, why in self.tool.conflicts(given, self.protocol))
        for way, unusable in _UNUSABLE_WITH.items():
            for key in unusable:
                if {way, key} <= changed:
                    advice = "; give each a load of its own" * (self.kind != "requests")
                    yield (key,), f"does not go with {way}{advice}"
        if "streams" in changed and not self.has_streams:
            yield ("streams",), "needs http2 or http3, since http1 has one request at a time"
        if self.shape and self.shape.chunks and self.protocol != "http1":
            yield ("shape", "chunks"), f"needs http1, since {self.protocol} has no chunks"
        if self.shape and self.shape.chunks and self.has_body:
            key = next(key for key in BODY_KEYS if key in changed)
            yield ("shape", "chunks"), f"are the body, so they do not go with {key}"
        if self.tls is False and self.needs_tls:
            yield (self.needs_tls,), "needs TLS, and this load has tls: false"
        if self.protocol == "http3" and self.tls_version == "1.2":
            yield ("tls_version",), "must be 1.3 with http3"
        if self.replay and self.rps and self.replay.speed != 1:
            yield ("replay", "speed"), "does not go with rps, which replaces the file's timing"
        if len(set(self.hosts)) < len(self.hosts):
            yield ("hosts",), "names a host twice"
        for index, request in enumerate(self.requests):
            if any(request.name == earlier.name for earlier in self.requests[:index]):
                yield ("requests", index, "name"), "another request of this load has it"
            if request.protocol and self.protocol == "http3":
                yield ("requests", index, "protocol"), "cannot be mixed with http3"
        if self.capacity and not self.rps:
            yield ("capacity",), "needs rps, the rate that the search starts at"
        if self.capacity and (self.capacity.max_rps or float("inf")) < (self.rps or 0):
            yield ("capacity", "max_rps"), "is below rps, where the search starts"
        if self.capacity and len(self.hosts) > 1:
            yield ("hosts",), "must be one host, since one generator leads the search"

    @property
    def kind(self) -> LoadKind:
        return "idle" if self.idle else "handshakes" if self.handshakes else "requests"

    @property
    def tool_name(self) -> str:
        return self.tool.name if self.tool else OWN_TOOL

    @property
    def has_any_names(self) -> bool:
        """Its requests' names are known only once it has run."""
        return bool(self.replay or self.request_source or (self.tool and self.tool.script))

    @property
    def with_requests(self) -> list["Load | Request"]:
        return [self, *self.requests]

    @property
    def has_streams(self) -> bool:
        return any(each.protocol not in (None, "http1") for each in self.with_requests)

    @property
    def needs_tls(self) -> str | None:
        """The first key set here that requires TLS, if any."""
        keys = ("handshakes", "tls_version", "tls_cipher", "tls_group", "tls_resume")
        found = next((key for key in keys if getattr(self, key)), None)
        return found or ("protocol" if self.protocol == "http3" else None)

    @property
    def follows_a_recording(self) -> bool:
        """Its times are those of its file."""
        return bool(self.replay and self.replay.speed and not self.rps)

    @property
    def is_paced(self) -> bool:
        return bool(self.rps) or self.follows_a_recording

    @property
    def peak_rate(self) -> float | None:
        """The most requests, handshakes or new connections a second. None if nothing bounds it."""
        if self.capacity:
            return self.capacity.max_rps
        return self.idle.rate if self.idle else self.rps

    @property
    def calls_a_helper(self) -> bool:
        """An address that is filled in may differ between the sides."""
        addresses = (self.request_source, self.trace.collector if self.trace else None)
        return any(any(references(each)) for each in addresses if each)

    @property
    def checks(self) -> list[Expect]:
        return [each.expect for each in self.with_requests if each.expect]

    @property
    def has_checks(self) -> bool:
        """Requests from a file or a service may bring their own."""
        return bool(self.checks) or self.has_any_names

    @property
    def header_values(self) -> list[str]:
        return [text for each in self.with_requests for text in each.headers.values()]

    def as_work(self) -> Self:
        """This load without the keys that leave its requests unchanged, for the series hash."""
        changes: dict[str, Any] = {"name": None, "link_speed": None}
        if self.replay:
            changes["replay"] = self.replay.model_copy(update={"file": ""})
        if self.tool:
            changes["tool"] = self.tool.model_copy(update={"program": None})
        if self.trace:
            changes["trace"] = self.trace.model_copy(update={"collector": None})
        changes["requests"] = [each.without_body_file_name() for each in self.requests]
        return self.without_body_file_name().model_copy(update=changes)
