"""What a driver is told, and what it answers. It does no I/O."""

import json
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal
from urllib.parse import urlsplit

STDOUT = "stdout"
"""The file in a job's `folder` that gets what the tool prints."""

DEFAULT_STREAMS = 100
"""The most requests in flight on one HTTP/2 or HTTP/3 connection, unless a load says otherwise."""

LATENCIES = ("p50", "p90", "p99", "p999", "mean", "max")


@dataclass(frozen=True)
class Job:
    """One host's share of a load."""

    base_url: str
    path: str
    protocol: str
    method: str
    headers: Mapping[str, str] = field(repr=False)
    body_file: str | None
    rps: float | None
    connections: int
    workers: int
    seconds: int
    timeout_seconds: float
    tls_version: str | None
    tls_cipher: str | None
    tls_resume: bool
    script: str | None
    samples: bool
    args: Sequence[str]
    folder: str
    """Its own, which is removed after the run."""
    authorities: str | None = None
    """A file of the authorities that must have signed the target's certificate, if any must."""

    @property
    def url(self) -> str:
        return self.base_url + self.path

    @property
    def variables(self) -> dict[str, str]:
        """Every tool has these in its environment."""
        address = urlsplit(self.base_url)
        return {
            "TARGET_URL": self.base_url,
            "TARGET_SCHEME": address.scheme,
            "TARGET_HOST": address.hostname or "",
            "TARGET_PORT": str(address.port or (443 if address.scheme == "https" else 80)),
            "LOAD_PATH": self.path,
            "LOAD_PROTOCOL": self.protocol,
            "LOAD_METHOD": self.method,
            "LOAD_HEADERS": json.dumps(dict(self.headers)),
            "LOAD_BODY_FILE": self.body_file or "",
            "LOAD_RPS": f"{self.rps or 0:.10g}",
            "LOAD_CONNECTIONS": str(self.connections),
            "LOAD_SECONDS": str(self.seconds),
            "LOAD_TIMEOUT_MS": str(round(1000 * self.timeout_seconds)),
        }

    def header_flags(self, flag: str) -> list[str]:
        return [each for name, text in self.headers.items() for each in (flag, f"{name}: {text}")]


@dataclass(frozen=True)
class Command:
    arguments: Sequence[str]
    results: Sequence[str] = (STDOUT,)
    """Files in the job's folder, which are read as one."""
    summary: str | None = None
    """Another file there, with figures of the whole run that `results` lack."""
    env: Mapping[str, str] = field(default_factory=dict)
    files: Mapping[str, str] = field(default_factory=dict, repr=False)
    """Written first. A relative path is in the job's folder."""


@dataclass(frozen=True)
class Driver:
    name: str
    """In a spec, and of its format in `tailwatch.formats`."""
    program: str
    command: Callable[[Job], Command]
    takes: Collection[str]
    """A load's keys that reach it, beside those that say where and with how many connections."""
    needs: Collection[str] = ()
    protocols: Collection[str] = ("http1",)
    script: Literal["none", "optional", "required"] = "none"
    samples: bool | None = None
    """Whether it logs each request unless told otherwise. None if it cannot."""
    latencies: Collection[str] = LATENCIES
    """Those that it gives without such a log."""
    headers_are_public: bool = True
    """They go on its command line."""
    times_out: bool = True
    """Whether it fails a request that outlasts the timeout. If not, its latencies tell how many."""
    objects_with: int | None = None
    """Its exit status when the run was whole, but broke a rule of the user's script."""
