"""Where each load of a scenario sends its requests for one side, with references resolved."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath
from urllib.parse import urlsplit

from tailwatch.core.spec.bodies import BodyFile
from tailwatch.core.spec.load import Load
from tailwatch.core.spec.load_parts import Request
from tailwatch.core.spec.shape import Shape
from tailwatch.core.spec.urls import as_http, without_fragment
from tailwatch_workers.hosts.host import Host
from tailwatch_workers.measuring.common.errors import CommitError
from tailwatch_workers.measuring.common.templates import Resolver


@dataclass(frozen=True)
class Route:
    """Headers and mixes are passed in files, since a command line would expose credentials."""

    url: str
    header_file: bytes = field(repr=False)
    mix_file: bytes = field(repr=False)
    request_source: str | None
    collector: str | None


@dataclass(frozen=True)
class Destination:
    routes: Sequence[Route]
    """One route for each load."""
    authorities: Mapping[Host, str | None] = field(default_factory=dict)
    """For each generator host, the CA file that the side's certificate is checked against.

    There is none for a target on the lease's own hosts, or with `verify_tls: false`.
    """
    stops_at_error_rate: float | None = None


def route_for(
    load: Load, base_url: str, resolver: Resolver, require_reachable: Callable[[str], None]
) -> Route:
    def address(text: str | None, scheme: str, key: str) -> str | None:
        if text is None:
            return None
        filled = resolver.resolve(text, key)
        try:
            url = as_http(filled, scheme)
        except ValueError:
            raise CommitError(
                resolver.commit, f"{key} is not an address once its variables are filled in"
            ) from None
        require_reachable(url)
        return filled

    mix = [_mix_entry(each, urlsplit(base_url).path, resolver) for each in load.requests]
    route = Route(
        base_url + load.path,
        header_file(load.headers, resolver),
        json.dumps(mix).encode() if mix else b"",
        address(load.request_source, "grpc", "request_source"),
        address(load.trace.collector if load.trace else None, "zipkin", "trace.collector"),
    )
    return shaped(route, load.shape) if load.shape else route


def shaped(route: Route, shape: Shape) -> Route:
    lines = shape.applied_to_headers(route.header_file.decode().split("\n")[:-1])
    headers = "".join(f"{line}\n" for line in lines).encode()
    return replace(
        route, url=shape.applied_to_url(without_fragment(route.url)), header_file=headers
    )


def header_file(headers: Mapping[str, str], resolver: Resolver) -> bytes:
    lines = (f"{name}: {value}\n" for name, value in _filled(headers, resolver).items())
    return "".join(lines).encode()


def body_path(file: BodyFile) -> PurePosixPath:
    """Where a body file is on a generator host, relative to that host's folder."""
    assert file.blob is not None
    return PurePosixPath("bodies", file.blob)


def _mix_entry(request: Request, base_path: str, resolver: Resolver) -> dict[str, object]:
    entry = request.model_dump(exclude_defaults=True)
    entry["headers"] = _filled(request.headers, resolver)
    if request.body_file:
        entry["body_file"] = str(body_path(request.body_file))
    if request.path:
        entry["path"] = base_path + without_fragment(request.path)
    return entry


def _filled(headers: Mapping[str, str], resolver: Resolver) -> dict[str, str]:
    filled = {name: resolver.resolve(text, f"the header {name}") for name, text in headers.items()}
    for name, value in filled.items():
        if re.search(r"[\x00-\x08\x0a-\x1f\x7f]", value):
            raise CommitError(
                resolver.commit, f"the header {name} is filled with more than one line"
            )
    return filled
