"""What each load of a scenario is told of one side, with its references filled in."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from urllib.parse import urlsplit

from tailwatch.core.spec.load import Load
from tailwatch.core.spec.load_parts import Request
from tailwatch.core.spec.shape import Shape
from tailwatch.core.spec.urls import as_http, without_fragment
from tailwatch_workers.hosts.host import Host
from tailwatch_workers.measuring.common.errors import CommitError
from tailwatch_workers.measuring.common.templates import Filler
from tailwatch_workers.measuring.targets import request_bodies


@dataclass(frozen=True)
class Route:
    """Headers and mixes go by file, since any may hold a credential and arguments are public."""

    url: str
    header_file: bytes = field(repr=False)
    mix_file: bytes = field(repr=False)
    request_source: str | None
    collector: str | None


@dataclass(frozen=True)
class Destination:
    routes: Sequence[Route]
    """One for each load."""
    authorities: Mapping[Host, str | None] = field(default_factory=dict)
    """The file on each generator's host that the side's certificate is checked against.

    There is none for a lease's own target, or for a service with `verify_tls: false`.
    """
    stops_at_error_rate: float | None = None


def route_for(
    load: Load, base_url: str, filler: Filler, require_reachable: Callable[[str], None]
) -> Route:
    def address(text: str | None, scheme: str, key: str) -> str | None:
        if text is None:
            return None
        filled = filler.text(text, key)
        try:
            url = as_http(filled, scheme)
        except ValueError:
            raise CommitError(filler.commit, f"{key} is not filled in as an address") from None
        require_reachable(url)
        return filled

    mix = [_mix_entry(each, urlsplit(base_url).path, filler) for each in load.requests]
    route = Route(
        base_url + load.path,
        header_file(load.headers, filler),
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


def header_file(headers: Mapping[str, str], filler: Filler) -> bytes:
    lines = (f"{name}: {value}\n" for name, value in _filled(headers, filler).items())
    return "".join(lines).encode()


def _mix_entry(request: Request, base_path: str, filler: Filler) -> dict[str, object]:
    entry = request.model_dump(exclude_defaults=True) | {
        "headers": _filled(request.headers, filler)
    }
    if request.body_file:
        entry["body_file"] = str(request_bodies.relative_path(request.body_file))
    return entry | ({"path": base_path + without_fragment(request.path)} if request.path else {})


def _filled(headers: Mapping[str, str], filler: Filler) -> dict[str, str]:
    filled = {name: filler.text(text, f"the header {name}") for name, text in headers.items()}
    for name, value in filled.items():
        if re.search(r"[\x00-\x08\x0a-\x1f\x7f]", value):
            raise CommitError(filler.commit, f"the header {name} is filled with more than one line")
    return filled
