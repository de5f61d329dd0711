"""All outbound HTTP. Users choose the addresses, so private ones are refused unless allowed."""

import ipaddress
import socket
import ssl
import time
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import timedelta
from urllib.parse import urljoin

import httpx
from django.conf import settings
from django.utils.http import parse_http_date_safe

from tailwatch.errors import TailwatchError

TIMEOUT_SECONDS = 10
MAX_REPLY_BYTES = 64 * 1024
MAX_REDIRECTS = 5
MAX_WAIT_SECONDS = 24 * 3600

_NAT64 = ipaddress.ip_network("64:ff9b::/96")


class SendError(TailwatchError):
    """Something could not be told to another service."""

    def __init__(
        self, message: str, *, permanent: bool = False, retry_after: timedelta | None = None
    ) -> None:
        super().__init__(message)
        self.permanent = permanent
        self.retry_after = retry_after


class ForbiddenAddressError(SendError):
    def __init__(self, message: str) -> None:
        super().__init__(message, permanent=True)


@dataclass(frozen=True)
class Reply:
    status: int
    headers: Mapping[str, str]
    text: str

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300

    @property
    def retry_after(self) -> timedelta | None:
        """The header holds seconds or a date."""
        value = self.headers.get("Retry-After", "").strip()
        if value.isdecimal():
            return bounded_wait(int(value[:9]))
        date = parse_http_date_safe(value)
        return bounded_wait(date - time.time()) if date else None

    def error(self, service: str, cause: str) -> SendError:
        return SendError(
            f"{service} answered {self.status}{cause and ': '}{' '.join(cause.split())[:200]}",
            permanent=self.status < 500 and self.status not in (408, 429),
            retry_after=self.retry_after,
        )


def bounded_wait(seconds: float) -> timedelta:
    return timedelta(seconds=min(max(seconds, 1), MAX_WAIT_SECONDS))


def parse_url(text: str) -> httpx.URL:
    """Its errors never repeat the address, since that may be a secret."""
    try:
        url = httpx.URL(text)
        if url.scheme in ("http", "https") and url.host and 0 <= (url.port or 0) <= 65535:
            return url
    except (httpx.InvalidURL, UnicodeError):
        pass
    raise ForbiddenAddressError("expected a URL that starts with https:// or http://")


def permitted_addresses(host: str) -> list[str]:
    try:
        found = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError) as error:
        raise SendError(f"cannot resolve {host}: {error}") from error
    allowed = [ipaddress.ip_network(network, strict=False) for network in settings.ALLOWED_NETWORKS]
    addresses = list(dict.fromkeys(str(entry[4][0]) for entry in found))
    for address in map(_destination, addresses):
        public = address.is_global and not address.is_multicast
        if not public and not any(address in network for network in allowed):
            raise ForbiddenAddressError(
                f"{host} is at the private address {address}, "
                "which TAILWATCH_ALLOWED_NETWORKS does not allow"
            )
    return addresses


def _destination(text: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address:
    """Some IPv6 addresses only carry an IPv4 one."""
    address = ipaddress.ip_address(text)
    if isinstance(address, ipaddress.IPv4Address):
        return address
    if address in _NAT64:
        return ipaddress.IPv4Address(address.packed[-4:])
    return address.ipv4_mapped or address.sixtofour or address


def request(
    method: str,
    address: str,
    json_body: bytes | None = None,
    headers: Mapping[str, str] | None = None,
    max_bytes: int = MAX_REPLY_BYTES,
) -> Reply:
    """Redirects are not followed. Errors name the host alone, since a path may be a secret."""
    deadline, content = time.monotonic() + 2 * TIMEOUT_SECONDS, bytearray()
    sent = ({"Content-Type": "application/json"} if json_body else {}) | dict(headers or {})
    with _exchange(method, parse_url(address), json_body, sent, guarded=True) as response:
        for chunk in response.iter_raw():
            content += chunk
            if len(content) >= max_bytes or time.monotonic() > deadline:
                break
    text = content[:max_bytes].decode(errors="replace").replace("\0", "")
    return Reply(response.status_code, response.headers, text)


@contextmanager
def download(
    address: str, headers: Mapping[str, str], *, guarded: bool
) -> Iterator[httpx.Response]:
    """A GET whose body is still to be read. Credentials do not follow a redirect to another host.

    Only a command that a user runs for themselves may leave private addresses unguarded.
    """
    url, sent = parse_url(address), dict(headers)
    for _ in range(MAX_REDIRECTS + 1):
        with _exchange("GET", url, None, sent, guarded=guarded) as response:
            if not response.has_redirect_location:
                yield response
                return
        before, url = url, parse_url(urljoin(str(url), response.headers["Location"]))
        if (url.scheme, url.netloc) != (before.scheme, before.netloc):
            sent = {name: value for name, value in sent.items() if name.lower() == "accept"}
    raise SendError(f"{url.host} redirects more than {MAX_REDIRECTS} times")


def _tls_for(url: httpx.URL) -> ssl.SSLContext:
    """Reading the system's authorities takes longer than most requests, so plain HTTP has none."""
    if url.scheme == "https":
        return ssl.create_default_context()
    return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


@contextmanager
def _exchange(
    method: str, url: httpx.URL, body: bytes | None, headers: Mapping[str, str], *, guarded: bool
) -> Iterator[httpx.Response]:
    host, verify = url.raw_host.decode(), _tls_for(url)
    own = {"Host": url.netloc.decode(), "Accept-Encoding": "identity", "User-Agent": "Tailwatch"}
    failure: httpx.HTTPError | None = None
    with httpx.Client(timeout=TIMEOUT_SECONDS, verify=verify, trust_env=not guarded) as client:
        for ip in permitted_addresses(host) if guarded else [host]:
            # It goes to the address that was checked, as a second look-up could give another.
            pinned = client.build_request(
                method,
                url.copy_with(host=ip),
                content=body,
                headers=own | dict(headers),
                extensions={"sni_hostname": host},
            )
            try:
                with closing(client.send(pinned, stream=True)) as response:
                    yield response
                return
            except (httpx.ConnectError, httpx.ConnectTimeout) as error:
                failure = error
            except httpx.LocalProtocolError:  # Its text would repeat the header.
                raise SendError("a header holds what HTTP does not allow", permanent=True) from None
            except httpx.HTTPError as error:
                raise SendError(f"no answer from {url.host}: {error}") from None
    raise SendError(f"cannot connect to {url.host}: {failure}")
