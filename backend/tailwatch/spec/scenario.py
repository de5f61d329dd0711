"""Scenarios: named workloads, and the metrics that they watch."""

import hashlib
import json
import math
from collections.abc import Collection
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from tailwatch.results.metrics import metric_named
from tailwatch.results.units import format_duration
from tailwatch.spec.quantities import (
    HOUR,
    MILLISECOND,
    SECOND,
    Count,
    Duration,
    Number,
    Percent,
    Size,
)
from tailwatch.spec.references import Kind, referring_to
from tailwatch.spec.section import HeaderValue, HttpToken, Section, ShortName, error_at, matching
from tailwatch.spec.watch import Watch

DEFAULT_THRESHOLD = "5%"
DEFAULT_BUDGET = 60 * SECOND
# However long a trial is, the default budget has room for enough rounds to decide.
DEFAULT_BUDGET_ROUNDS = 12
WORKLOAD_HASH_VERSION = 1
# This bounds what a soak of any length holds in memory.
MAX_SOAK_WINDOWS = 500
SOAK_WINDOW = 10 * SECOND

UrlPath = Annotated[str, matching(r"/[!-~]*", "a path that starts with / and has no spaces")]
ScenarioName = Annotated[
    str, matching(r"[^\x00-\x1f\x7f-\x9f]{1,100}", "a name of 1 to 100 printable characters")
]
LoadHeaders = dict[
    HttpToken, Annotated[HeaderValue, referring_to(Kind.VARIABLE, Kind.SECRET, Kind.TRIAL)]
]
Parameters = Annotated[
    dict[ShortName, Annotated[str, matching(r"[^\x00]*", "text")]], Field(max_length=100)
]
_ONLY_IN_HEADERS = referring_to(advice="of a load's keys, only headers are filled in")


def _flat_out_as_none(value: object) -> object:
    return None if isinstance(value, str) and value.lower() == "max" else value


def _as_list(value: object) -> object:
    return [value] if isinstance(value, dict) else value


class Load(Section):
    rps: Annotated[
        Annotated[Number, Field(gt=0, le=100_000_000)] | None, BeforeValidator(_flat_out_as_none)
    ] = None
    connections: Annotated[Count, Field(ge=1, le=1_000_000)] = 8
    workers: Annotated[Count, Field(ge=1, le=1024)] = 1
    loop: Literal["closed", "open"] = "closed"
    arrival: Literal["even", "poisson"] = "even"
    protocol: Literal["http1", "http2"] = "http1"
    method: HttpToken = "GET"
    port: ShortName | None = None
    tls: bool | None = None
    path: Annotated[UrlPath, _ONLY_IN_HEADERS] = "/"
    headers: LoadHeaders = Field(default={})
    body: Annotated[str, _ONLY_IN_HEADERS] | None = None
    body_size: Annotated[Size, Field(le=2**30)] | None = None
    timeout: Annotated[Duration, Field(ge=MILLISECOND, le=HOUR)] = 5 * SECOND

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.connections % self.workers:
            raise ValueError(
                f"{self.connections} connections cannot be shared evenly by {self.workers} workers"
            )
        if self.body is not None and self.body_size is not None:
            raise ValueError("give body or body_size, not both")
        if self.rps is None and (self.loop == "open" or self.arrival != "even"):
            raise ValueError("an open loop and Poisson arrivals need a rate: set rps")
        return self


class Scenario(Section):
    load: Annotated[list[Load], BeforeValidator(_as_list), Field(min_length=1, max_length=16)] = (
        Field(default=[Load()])
    )
    warmup: Annotated[Duration, Field(le=HOUR)] = 200 * MILLISECOND
    duration: Annotated[Duration, Field(ge=10 * MILLISECOND, le=HOUR)] = SECOND
    pairing: Literal["auto", "sliced", "sequential"] = "auto"
    budget: Annotated[Duration, Field(gt=0, le=2 * HOUR)] | None = None
    watch: Watch = Watch({})
    formerly: ScenarioName | None = None
    parameters: Parameters = Field(default={})
    soak: Annotated[Duration, Field(ge=SECOND, le=7 * 24 * HOUR)] | None = None
    max_error_rate: Annotated[Percent, Field(le=1)] | None = None

    @model_validator(mode="after")
    def _fill_dependent_defaults(self) -> Self:
        # The model is frozen, and a validator must return the instance that it was given.
        if not self.watch.rules():
            metric = "p50" if self.rate else "throughput"
            object.__setattr__(self, "watch", Watch.model_validate({metric: DEFAULT_THRESHOLD}))
        if self.rate and "duration" not in self.model_fields_set:
            needed = 2 * max(metric_named(metric).min_samples for metric in self.watch.rules())
            seconds = max(1, math.ceil(needed / self.rate))
            object.__setattr__(self, "duration", min(seconds * SECOND, HOUR))
        if self.soak:
            self._fit_windows(self.soak)
        return self

    def _fit_windows(self, soak: int) -> None:
        shortest = math.ceil(soak / MAX_SOAK_WINDOWS / SECOND) * SECOND
        if "duration" not in self.model_fields_set:
            window = min(max(self.duration, SOAK_WINDOW, shortest), soak)
            object.__setattr__(self, "duration", window)
        if self.windows > MAX_SOAK_WINDOWS:
            limit = f"a soak has at most {MAX_SOAK_WINDOWS} windows"
            raise error_at("duration", message=f"{limit}; try {format_duration(shortest)}")

    @property
    def windows(self) -> int:
        """How many measured windows one start of the target gets."""
        return math.ceil(self.soak / self.duration) if self.soak else 1

    @property
    def longest_window(self) -> int:
        """With the wait for the last replies, and the start of the next."""
        return self.duration + max(load.timeout for load in self.load) + SECOND

    @property
    def rate(self) -> float | None:
        """Requests a second over all loads, or None if any runs flat out."""
        rates = [load.rps for load in self.load if load.rps is not None]
        return sum(rates) if len(rates) == len(self.load) else None

    @property
    def time_budget(self) -> int:
        one_round = 2 * (self.warmup + self.duration)
        return self.budget or max(DEFAULT_BUDGET, DEFAULT_BUDGET_ROUNDS * one_round)

    def watching_only(self, metrics: Collection[str]) -> Self:
        return self.model_copy(update={"watch": self.watch.only(metrics)})

    def workload_hash(self) -> str:
        """Names the work asked of the target. Defaults are left out, so new keys don't move it."""
        not_work = {"watch", "budget", "pairing", "formerly", "max_error_rate"}
        workload = self.model_dump(exclude_defaults=True, exclude=not_work)
        digest = hashlib.sha256(json.dumps(workload, sort_keys=True).encode()).hexdigest()
        return f"{WORKLOAD_HASH_VERSION}:{digest[:16]}"
