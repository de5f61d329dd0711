"""All outbound HTTP. Users choose the addresses, so private ones are refused unless allowed."""

import ipaddress
import socket
import ssl
import time
from collections.abc import Mapping
from dataclasses import dataclass

import httpx
from django.conf import settings

from tailwatch.errors import TailwatchError

TIMEOUT_SECONDS = 10
MAX_REPLY_BYTES = 64 * 1024


class UnreachableError(TailwatchError):
    """It may work later."""


class ForbiddenAddressError(TailwatchError):
    """It will never work."""


@dataclass(frozen=True)
class Reply:
    status: int
    headers: Mapping[str, str]
    text: str


def parse_url(text: str) -> httpx.URL:
    try:
        url = httpx.URL(text)
    except httpx.InvalidURL as error:
        raise ForbiddenAddressError(f"not a URL: {error}") from error
    if url.scheme not in ("http", "https") or not url.host or (url.port or 0) > 65535:
        raise ForbiddenAddressError("expected a URL that starts with https:// or http://")
    return url


def permitted_addresses(host: str) -> list[str]:
    try:
        found = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError) as error:
        raise UnreachableError(f"cannot resolve {host}: {error}") from error
    allowed = [ipaddress.ip_network(network, strict=False) for network in settings.ALLOWED_NETWORKS]
    addresses = list(dict.fromkeys(str(entry[4][0]) for entry in found))
    for text in addresses:
        address = ipaddress.ip_address(text)
        address = getattr(address, "ipv4_mapped", None) or address
        public = address.is_global and not address.is_multicast
        if not public and not any(address in network for network in allowed):
            raise ForbiddenAddressError(
                f"{host} is at the private address {address}, "
                "which TAILWATCH_ALLOWED_NETWORKS does not allow"
            )
    return addresses


def post_json(address: str, body: object) -> Reply:
    """Redirects are not followed. Errors name the host alone, since a path may be a secret."""
    url = parse_url(address)
    failure: httpx.HTTPError | None = None
    for ip in permitted_addresses(url.raw_host.decode()):
        try:
            return _post(url, ip, body)
        except (httpx.ConnectError, httpx.ConnectTimeout) as error:
            failure = error
        except httpx.HTTPError as error:
            raise UnreachableError(f"no answer from {url.host}: {error}") from None
    raise UnreachableError(f"cannot connect to {url.host}: {failure}")


def _post(url: httpx.URL, ip: str, body: object) -> Reply:
    """Connects to the address that was checked, as a second look-up could give another."""
    deadline = time.monotonic() + 2 * TIMEOUT_SECONDS
    verify = ssl.create_default_context()
    with (
        httpx.Client(timeout=TIMEOUT_SECONDS, verify=verify, trust_env=False) as client,
        client.stream(
            "POST",
            url.copy_with(host=ip),
            json=body,
            headers={"Host": url.netloc.decode(), "Accept-Encoding": "identity"},
            extensions={"sni_hostname": url.raw_host.decode()},
        ) as response,
    ):
        content = b""
        for chunk in response.iter_raw():
            content += chunk
            if len(content) >= MAX_REPLY_BYTES or time.monotonic() > deadline:
                break
    text = content[:MAX_REPLY_BYTES].decode(errors="replace").replace("\0", "")
    return Reply(response.status_code, response.headers, text)
