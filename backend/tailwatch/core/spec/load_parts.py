"""The mappings inside a load: its requests, checks, replay, search and so on."""

import ipaddress
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, field_serializer, model_validator

from tailwatch.core.metrics.definitions import SUBJECT
from tailwatch.core.quantities import SECOND, Count, Duration, Number, Percent
from tailwatch.core.spec.bodies import ONLY_IN_HEADERS, Body, GitHash, WithBody
from tailwatch.core.spec.references import Kind, fill, referring_to
from tailwatch.core.spec.scripts import InnerPath
from tailwatch.core.spec.section import HeaderValue, HttpToken, Section, as_list, matching
from tailwatch.core.spec.urls import as_http, percent_encoded

# Connections open with jitter, and the last of them still has to finish connecting.
OPENING_MARGIN = 1.25
LAST_CONNECT_NS = SECOND // 5
MAX_EXPECTED_FIELDS = 32
GRPC_STATUSES = (
    *("OK", "CANCELLED", "UNKNOWN", "INVALID_ARGUMENT", "DEADLINE_EXCEEDED", "NOT_FOUND"),
    *("ALREADY_EXISTS", "PERMISSION_DENIED", "RESOURCE_EXHAUSTED", "FAILED_PRECONDITION"),
    *("ABORTED", "OUT_OF_RANGE", "UNIMPLEMENTED", "INTERNAL", "UNAVAILABLE", "DATA_LOSS"),
    "UNAUTHENTICATED",
)
_ORIGIN = r"(?a)(https?://)?[\w.:\[\]-]{1,300}|https?://[\w.:\[\]-]{1,300}/"


def _flat_out_as_none(value: object) -> object:
    return None if isinstance(value, str) and value.lower() == "max" else value


def _grpc_status(value: object) -> int:
    for number, name in enumerate(GRPC_STATUSES):
        if str(value).upper() in (name, str(number)):
            return number
    raise ValueError("a gRPC status is a number from 0 to 16, or a name such as NOT_FOUND")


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
UrlPath = Annotated[
    str,
    matching(r"/[^\x00-\x1f\x7f]*", "a path that starts with /"),
    ONLY_IN_HEADERS,
    AfterValidator(percent_encoded),
]
LoadHeaders = dict[
    HttpToken, Annotated[HeaderValue, referring_to(Kind.VARIABLE, Kind.SECRET, Kind.TRIAL)]
]
ExpectedFields = dict[
    HttpToken, Annotated[HeaderValue, referring_to(advice="a check is not filled in")] | None
]
"""A name with no value asks only that it is there."""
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
    headers: ExpectedFields = Field({})
    trailers: ExpectedFields = Field({})
    grpc_status: Annotated[
        list[Annotated[int, BeforeValidator(_grpc_status)]],
        BeforeValidator(as_list),
        Field(max_length=50),
    ] = Field([])

    @model_validator(mode="after")
    def _can_be_checked(self) -> Self:
        fields = [*self.headers.items(), *self.trailers.items()]
        if not (self.status or self.body or fields or self.grpc_status):
            raise ValueError(
                "give a status, or text that the body must contain, "
                "or headers, trailers or grpc_status"
            )
        if len(fields) > MAX_EXPECTED_FIELDS:
            raise ValueError(f"may have at most {MAX_EXPECTED_FIELDS} headers and trailers")
        for name, value in fields:
            if name.lower() == "grpc-status" and value is not None:
                _grpc_status(value)
        return self


class Request(WithBody):
    """One of a mix. What it leaves out, it takes from its load."""

    name: SubjectName
    weight: Annotated[Number, Field(gt=0, le=1_000_000)] = 1
    method: HttpToken | None = None
    path: UrlPath | None = None
    headers: LoadHeaders = Field({})
    protocol: Literal["http1", "http2"] | None = None
    expect: Expect | None = None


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
    allow: Annotated[
        list[Literal["writes", "credentials", "other-origins"]],
        BeforeValidator(as_list),
        AfterValidator(lambda given: sorted(set(given))),
    ] = Field([])
    """What is sent from a HAR file or a log, beyond the main origin's safe requests."""
    origin: Annotated[str, matching(_ORIGIN, "an origin such as https://shop.test")] | None = None
    blob: GitHash | None = None
    """Git's name for the file's content, which is set when a run freezes its scenarios."""
    objects: dict[str, GitHash] = Field({})
    """The same for each `body_file` that its lines name."""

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
