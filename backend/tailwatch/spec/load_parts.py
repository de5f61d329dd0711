"""The mappings inside a load: its requests, checks, replay, search and so on."""

import ipaddress
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, field_serializer, model_validator

from tailwatch.results.metrics import SUBJECT
from tailwatch.spec.quantities import SECOND, Count, Duration, Number, Percent, Size
from tailwatch.spec.references import Kind, fill, referring_to
from tailwatch.spec.scripts import InnerPath
from tailwatch.spec.section import HeaderValue, HttpToken, Section, as_list, matching
from tailwatch.spec.urls import as_http

# Connections open with jitter, and the last of them still has to finish connecting.
OPENING_MARGIN = 1.25
LAST_CONNECT_NS = SECOND // 5


def _flat_out_as_none(value: object) -> object:
    return None if isinstance(value, str) and value.lower() == "max" else value


def _address(scheme: str, example: str) -> AfterValidator:
    """One that holds variables is checked again, once they are filled in."""

    def check(text: str) -> str:
        try:
            as_http(fill(text, lambda _: "1"), scheme)
        except ValueError:
            raise ValueError(f"expected an address such as {example}") from None
        return text

    return AfterValidator(check)


Rate = Annotated[Number, Field(gt=0, le=100_000_000)]
RateOrMax = Annotated[Rate | None, BeforeValidator(_flat_out_as_none)]
Speed = Annotated[Number, Field(gt=0, le=1_000_000)]
SubjectName = Annotated[str, matching(SUBJECT, "a name of up to 50 letters, digits, _ and -")]
UrlPath = Annotated[str, matching(r"/[!-~]*", "a path that starts with / and has no spaces")]
LoadHeaders = dict[
    HttpToken, Annotated[HeaderValue, referring_to(Kind.VARIABLE, Kind.SECRET, Kind.TRIAL)]
]
_ONLY_IN_HEADERS = referring_to(advice="of a request's keys, only headers are filled in")
RequestPath = Annotated[UrlPath, _ONLY_IN_HEADERS]
Body = Annotated[str, _ONLY_IN_HEADERS]
BodySize = Annotated[Size, Field(le=2**30)]
SourceAddress = Annotated[
    str, referring_to(Kind.VARIABLE), _address("grpc", "grpc://${{ FEED_HOST }}:${{ FEED_PORT }}")
]
CollectorAddress = Annotated[
    str, referring_to(Kind.VARIABLE), _address("zipkin", "zipkin://HOST:9411/api/v2/spans")
]


class Expect(Section):
    shorthand = "status"

    status: Annotated[
        list[Annotated[Count, Field(ge=200, le=599)]],
        BeforeValidator(as_list),
        Field(max_length=50),
    ] = Field([])
    body: Annotated[Body, matching(r"[^\x00]{1,1000}", "text of 1 to 1,000 characters")] | None = (
        None
    )

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if not self.status and self.body is None:
            raise ValueError("give a status, or text that the body must contain")
        return self


class Request(Section):
    """One of a mix. What it leaves out, it takes from its load."""

    name: SubjectName
    weight: Annotated[Number, Field(gt=0, le=1_000_000)] = 1
    method: HttpToken | None = None
    path: RequestPath | None = None
    headers: LoadHeaders = Field({})
    body: Body | None = None
    body_size: BodySize | None = None
    protocol: Literal["http1", "http2"] | None = None
    expect: Expect | None = None

    @model_validator(mode="after")
    def _one_body(self) -> Self:
        if self.body is not None and self.body_size is not None:
            raise ValueError("give body or body_size, not both")
        return self


class Idle(Section):
    shorthand = "connections"

    connections: Annotated[Count, Field(ge=1, le=10_000_000)]
    rate: Annotated[Number, Field(gt=0, le=1_000_000)] = 2000

    @property
    def opening_ns(self) -> int:
        return round(OPENING_MARGIN * self.connections / self.rate * SECOND) + LAST_CONNECT_NS


class Replay(Section):
    shorthand = "file"

    file: InnerPath
    format: Literal["jsonl", "har", "log"] | None = None
    speed: Annotated[Speed | None, BeforeValidator(_flat_out_as_none)] = 1.0
    blob: Annotated[str, matching(r"[0-9a-f]{40,64}", "a hash")] | None = None
    """Git's name for the file's content, which is set when a run freezes its scenarios."""

    @field_serializer("speed")
    def _flat_out_as_max(self, speed: float | None) -> float | str:
        """An empty key would read back as the default."""
        return speed or "max"


class Trace(Section):
    shorthand = "sample"

    sample: Annotated[Percent, Field(gt=0, le=1)] = 0.01
    collector: CollectorAddress | None = None


class Sources(Section):
    shorthand = "addresses"

    addresses: Annotated[
        list[Annotated[str, AfterValidator(lambda text: str(ipaddress.ip_address(text)))]],
        BeforeValidator(as_list),
        Field(max_length=1024),
    ] = Field([])
    interface: Annotated[str, matching(r"[!-.0-~]{1,15}", "the start of a name")] | None = None

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if bool(self.addresses) == bool(self.interface):
            raise ValueError("give either addresses or interface")
        return self


Latency = Annotated[Duration, Field(gt=0)]


class Capacity(Section):
    p50: Latency | None = None
    p90: Latency | None = None
    p99: Latency | None = None
    p999: Latency | None = None
    mean: Latency | None = None
    max: Latency | None = None
    error_rate: Annotated[Percent, Field(gt=0, lt=1)] = 0.01
    max_rps: Rate | None = None
    steps: Annotated[Count, Field(ge=3, le=100)] = 30

    @property
    def limits(self) -> dict[str, float]:
        """What a step must stay under, by metric."""
        return self.model_dump(exclude={"max_rps", "steps"}, exclude_none=True)
