"""A load: requests, TLS handshakes or idle connections."""

import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from tailwatch.core.metrics.metric import LoadKind
from tailwatch.core.quantities import HOUR, MILLISECOND, SECOND, Count, Duration
from tailwatch.core.spec.bodies import BODY_KEYS, WithBody
from tailwatch.core.spec.load_keys import NOT_IDLE, REQUESTS, Key, declared_keys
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
from tailwatch.drivers.model import DEFAULT_STREAMS

MAX_REQUESTS = 64


def _bits_a_second(value: object) -> object:
    if not isinstance(value, str):
        return value
    match = re.fullmatch(r"(\d{1,12}(?:\.\d{1,9})?) ?([kmgt]?)(?:bit/s|bps)?", value.lower())
    if not match:
        raise ValueError(f"{value!r} is not a speed in bits a second, such as 100M or 10G")
    return int(Decimal(match[1]) * 1000 ** ["", "k", "m", "g", "t"].index(match[2]))


class Load(WithBody):
    """Traffic to send to the target. Rates and counts are totals over all the load generator's
    threads and machines."""

    name: Annotated[SubjectName | None, Key(every_tool=True, in_series_hash=False)] = None
    """A name for this load, so that you can watch its own metrics, such as `NAME.p99`."""
    tool: Annotated[Tool | None, Key(every_tool=True)] = None
    """Another load tool, such as k6, to send this load instead of Tailwatch's own generator."""
    rps: Annotated[RateOrMax, Key(kinds=NOT_IDLE)] = None
    """Requests per second. The default, `max`, sends them as fast as the target answers."""
    connections: Annotated[
        Count,
        Field(ge=1, le=1_000_000),
        Key("--connections", "count", always=True, kinds=NOT_IDLE, every_tool=True),
    ] = 8
    """How many connections to open. It must be a multiple of `workers`."""
    workers: Annotated[
        Count, Field(ge=1, le=1024), Key("--concurrency", always=True, every_tool=True)
    ] = 1
    """How many threads send the load on each generator machine. Each thread gets a core."""
    loop: Annotated[Literal["closed", "open"], Key("--open-loop", "switch", kinds=NOT_IDLE)] = (
        "closed"
    )
    """What happens to a request that is due while every connection is busy. With `closed` it waits,
    and the wait counts as latency. With `open` it is dropped."""
    arrival: Annotated[Literal["even", "poisson"], Key("--arrival", kinds=NOT_IDLE)] = "even"
    """How requests are spaced: `even` at equal intervals, or `poisson` at random."""
    protocol: Annotated[
        Literal["http1", "http2", "http3"],
        Key("--protocol", always=True, kinds=REQUESTS, every_tool=True, costly=True),
    ] = "http1"
    """The version of HTTP. `http3` needs TLS and uses the target's port number over UDP. Readiness
    is still checked over TCP."""
    streams: Annotated[
        Count, Field(ge=1, le=10_000), Key("--max-concurrent-streams", kinds=REQUESTS)
    ] = DEFAULT_STREAMS
    """The most requests in flight at once on one `http2` or `http3` connection."""
    method: Annotated[
        HttpToken,
        Key(
            "--request-method",
            always=True,
            kinds=REQUESTS,
            not_with=("replay",),
            costly=True,
        ),
    ] = "GET"
    """The HTTP method."""
    port: Annotated[ShortName | None, Key(every_tool=True, costly=True)] = None
    """The name of one of the target's `ports`, to send the load there instead of to the main
    port."""
    tls: Annotated[bool | None, Key(every_tool=True, costly=True)] = None
    """Whether to connect with TLS. The default is the target's `tls`."""
    path: Annotated[UrlPath, Key(kinds=REQUESTS, not_with=("replay",), costly=True)] = "/"
    """The path to request, with any query string. Spaces and non-ASCII characters are
    percent-encoded for you."""
    headers: Annotated[LoadHeaders, Key(costly=True)] = Field(default={})
    """Headers to send, in addition to the target's `headers`. Values may refer to variables and
    secrets."""
    shape: Annotated[
        Shape | None, Key(kinds=REQUESTS, not_with=("replay", "request_source", "requests"))
    ] = None
    """Makes each request larger in a chosen way, such as with 300 cookies."""
    timeout: Annotated[
        Duration,
        Field(ge=MILLISECOND, le=HOUR),
        Key("--timeout", "ns", always=True, costly=True),
    ] = 5 * SECOND
    """How long to wait for a response before the request counts as an error."""
    requests: Annotated[
        list[Request],
        Field(max_length=MAX_REQUESTS),
        Key(kinds=REQUESTS, not_with=("replay", "request_source")),
    ] = Field(default=[])
    """A weighted mix of named requests, to send instead of a single request."""
    expect: Annotated[Expect | None, Key(kinds=REQUESTS, costly=True)] = None
    """What a response must look like to count as a success. By default, any status below 400
    does."""
    handshakes: Annotated[bool, Key("--handshakes", "switch", kinds=NOT_IDLE, needs_tls=True)] = (
        False
    )
    """Makes TLS handshakes instead of requests: `rps` per second, with up to `connections` at once.
    By default, the scenario then watches `handshake_p50`, or `handshakes` if there is no `rps`."""
    tls_version: Annotated[
        Literal["1.2", "1.3"] | None, Key("--tls-version", needs_tls=True, costly=True)
    ] = None
    """The only TLS version to offer. By default, both are offered."""
    tls_cipher: Annotated[
        Annotated[str, matching(r"[A-Za-z0-9][\w-]{0,99}", "a suite's name")] | None,
        Key("--tls-cipher", needs_tls=True, costly=True),
    ] = None
    """The only cipher suite to offer, by its IANA or OpenSSL name."""
    tls_group: Annotated[
        Literal["X25519", "P-256", "P-384"] | None,
        Key("--tls-group", needs_tls=True, costly=True),
    ] = None
    """The only key exchange group to offer."""
    tls_resume: Annotated[bool, Key("--tls-resume", "switch", needs_tls=True)] = False
    """Resume earlier TLS sessions, instead of making a full handshake each time."""
    idle: Idle | None = None
    """Opens connections and holds them without sending requests."""
    replay: Annotated[Replay | None, Key(kinds=REQUESTS)] = None
    """Sends requests from a recording, such as an access log."""
    request_source: Annotated[SourceAddress | None, Key(kinds=REQUESTS, not_with=("replay",))] = (
        None
    )
    """The address of a gRPC service that supplies the requests, as `grpc://HOST:PORT`. It may refer
    to variables."""
    capacity: Annotated[Capacity | None, Key(kinds=REQUESTS)] = None
    """Searches for the highest rate that meets your limits, starting at `rps`."""
    trace: Annotated[Trace | None, Key(kinds=REQUESTS)] = None
    """Starts a distributed trace on a sample of the requests."""
    sources: Sources | None = None
    """The local IP addresses to connect from."""
    link_speed: Annotated[
        Annotated[int, BeforeValidator(_bits_a_second), Field(ge=1000)] | None,
        Key("--link-speed", kinds=NOT_IDLE, in_series_hash=False),
    ] = None
    """The speed of the network link in bits per second, such as `10G`. Tailwatch warns when the
    load nearly fills it. By default, it uses the speed that the network interface reports."""
    hosts: Annotated[
        list[Annotated[Count, Field(ge=1, le=1024)]],
        BeforeValidator(as_list),
        Field(max_length=64),
        Key(every_tool=True),
    ] = Field(default=[])
    """Which of the lease's generator machines send this load, numbered from 1. By default, all do.
    Numbers that are too high wrap around, so the spec still works on one machine."""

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
        # Compare with the defaults, because a stored scenario has every key set explicitly.
        changed = {key for key, value in self if value != type(self).model_fields[key].default}
        keys = {name: key for name, key, _ in declared_keys(self) if name in changed}
        if self.tool:
            given = {name for name, key in keys.items() if not key.every_tool}
            if "body" in self.tool.driver.takes:
                given -= {"body_base64", "body_file"}  # The tool gets every body as a file.
            yield from (((key,), why) for key, why in self.tool.conflicts(given, self.protocol))
        for name, key in keys.items():
            if self.kind not in key.kinds:
                yield (name,), f"does not go with {self.kind}; give each a load of its own"
        for name, key in keys.items():
            yield from (((name,), f"does not go with {e}") for e in key.not_with if e in changed)
        if "streams" in changed and not self.has_streams:
            yield ("streams",), "needs http2 or http3, since http1 has one request at a time"
        if self.shape and self.shape.chunks and self.protocol != "http1":
            yield ("shape", "chunks"), f"needs http1, since {self.protocol} has no chunks"
        if self.shape and self.shape.chunks and self.has_body:
            body = next(name for name in BODY_KEYS if name in changed)
            yield ("shape", "chunks"), f"replace the request's body, so they do not go with {body}"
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
                yield ("requests", index, "name"), "another request of this load has this name"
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
        if self.idle:
            return "idle"
        return "handshakes" if self.handshakes else "requests"

    @property
    def tool_name(self) -> str:
        return self.tool.name if self.tool else OWN_TOOL

    @property
    def has_dynamic_names(self) -> bool:
        """Whether the names of its requests are known only after it has run."""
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
        found = next((name for name, key, on in declared_keys(self) if key.needs_tls and on), None)
        return found or ("protocol" if self.protocol == "http3" else None)

    @property
    def follows_a_recording(self) -> bool:
        """Whether it sends requests at the times given in its recording."""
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
        """Whether it calls an address with variables in it, which may differ between the sides."""
        addresses = (self.request_source, self.trace.collector if self.trace else None)
        return any(any(references(each)) for each in addresses if each)

    @property
    def checks(self) -> list[Expect]:
        return [each.expect for each in self.with_requests if each.expect]

    @property
    def has_checks(self) -> bool:
        """Whether responses are checked. Requests from a file or a service may bring checks too."""
        return bool(self.checks) or self.has_dynamic_names

    @property
    def header_values(self) -> list[str]:
        return [text for each in self.with_requests for text in each.headers.values()]
