"""All outbound HTTP. Users choose the addresses, so private ones are refused unless allowed."""

import ipaddress
import ssl
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import timedelta
from urllib.parse import urljoin

import httpx
from django.conf import settings
from django.utils.http import parse_http_date_safe

from tailwatch.adapters.deadline import Deadline, resolve_host
from tailwatch.core.errors import TailwatchError

# The timeout limits each wait, and the deadline limits a whole call.
TIMEOUT_SECONDS = 10
DEADLINE_SECONDS = 20
MAX_REPLY_BYTES = 64 * 1024
MAX_REDIRECTS = 5
MAX_WAIT_SECONDS = 24 * 3600

Resolver = Callable[[str, float], list[str]]

_NAT64 = ipaddress.ip_network("64:ff9b::/96")


class SendError(TailwatchError):
    """A request to another service failed. If it is `permanent`, a retry will not help."""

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
    is_cut_short: bool = False
    """Whether the body broke off, or had not all arrived by the deadline."""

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
        detail = f": {' '.join(cause.split())[:200]}" if cause else ""
        return SendError(
            f"{service} answered {self.status}{detail}",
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


def check_url(url: str) -> str:
    """`parse_url` as a validator of a field."""
    try:
        parse_url(url)
    except ForbiddenAddressError as error:
        raise ValueError(str(error)) from error
    return url


def _any_addresses(host: str, seconds: float) -> list[str]:
    try:
        return resolve_host(host, seconds)
    except (OSError, UnicodeError) as error:
        raise SendError(f"cannot resolve {host}: {error}") from error


def permitted_addresses(host: str, seconds: float = TIMEOUT_SECONDS) -> list[str]:
    allowed = [ipaddress.ip_network(network, strict=False) for network in settings.ALLOWED_NETWORKS]
    addresses = _any_addresses(host, seconds)
    for address in map(_destination, addresses):
        public = address.is_global and not address.is_multicast
        if not public and not any(address in network for network in allowed):
            raise ForbiddenAddressError(
                f"{host} is at the private address {address}, "
                "which TAILWATCH_ALLOWED_NETWORKS does not allow"
            )
    return addresses


def _destination(text: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address:
    """Unwraps an IPv6 address that stands for an IPv4 one."""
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
    *,
    guarded: bool = True,
) -> Reply:
    """Redirects are not followed. Errors name the host alone, since a path may be a secret.

    Only an address from the operator's settings may be left unguarded.
    """
    resolve = permitted_addresses if guarded else _any_addresses
    url, content, is_cut_short = parse_url(address), bytearray(), False
    sent = ({"Content-Type": "application/json"} if json_body else {}) | dict(headers or {})
    with (
        Deadline(DEADLINE_SECONDS) as deadline,
        _exchange(method, url, json_body, sent, deadline, resolve) as response,
    ):
        try:
            for chunk in response.iter_raw():
                content += chunk
                if len(content) >= max_bytes:
                    break
        except httpx.TransportError:
            # The status shows that the message arrived, so raising would have it sent twice.
            is_cut_short = True
    text = content[:max_bytes].decode(errors="replace").replace("\0", "")
    return Reply(response.status_code, response.headers, text, is_cut_short or deadline.has_passed)


@contextmanager
def download(
    address: str, headers: Mapping[str, str], *, guarded: bool, seconds: float | None = None
) -> Iterator[httpx.Response]:
    """A GET whose body is still to be read. Credentials do not follow a redirect to another host.

    `seconds` allows more than the usual time for a large body, though not for its headers.
    Only a command that a user runs for themselves may leave private addresses unguarded.
    """
    url, sent = parse_url(address), dict(headers)
    resolve = permitted_addresses if guarded else None
    with Deadline(DEADLINE_SECONDS) as deadline:
        for _ in range(MAX_REDIRECTS + 1):
            with _exchange("GET", url, None, sent, deadline, resolve) as response:
                if not response.has_redirect_location:
                    deadline.extend_to(seconds or deadline.seconds)
                    yield response
                    # A body with no stated length seems complete when its socket is shut down.
                    if deadline.has_passed:
                        raise _too_slow(url, deadline)
                    return
            before, url = url, parse_url(urljoin(str(url), response.headers["Location"]))
            if (url.scheme, url.netloc) != (before.scheme, before.netloc):
                sent = {name: value for name, value in sent.items() if name.lower() == "accept"}
    raise SendError(f"{url.host} redirects more than {MAX_REDIRECTS} times")


def _too_slow(url: httpx.URL, deadline: Deadline) -> SendError:
    return SendError(f"no complete response from {url.host} within {deadline.seconds:g} s")


def _tls_for(url: httpx.URL) -> ssl.SSLContext:
    """Plain HTTP skips loading the CA certificates, which takes longer than most requests."""
    if url.scheme == "https":
        return ssl.create_default_context()
    return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


@contextmanager
def _exchange(
    method: str,
    url: httpx.URL,
    body: bytes | None,
    headers: Mapping[str, str],
    deadline: Deadline,
    resolve: Resolver | None,
) -> Iterator[httpx.Response]:
    """With no `resolve`, the environment's proxy may be used, which looks the name up itself."""
    host, verify = url.raw_host.decode(), _tls_for(url)
    own = {"Host": url.netloc.decode(), "Accept-Encoding": "identity", "User-Agent": "Tailwatch"}
    failure = SendError(f"cannot connect to {url.host}: it has no address")
    with httpx.Client(verify=verify, trust_env=resolve is None) as client:
        addresses = resolve(host, min(TIMEOUT_SECONDS, deadline.remaining)) if resolve else [host]
        for ip in addresses:
            if (remaining := deadline.remaining) <= 0:
                break
            # Connect to the IP address that was checked, since a second lookup could differ.
            pinned = client.build_request(
                method,
                url.copy_with(host=ip),
                content=body,
                headers=own | dict(headers),
                timeout=httpx.Timeout(TIMEOUT_SECONDS, connect=min(TIMEOUT_SECONDS, remaining)),
                extensions={"sni_hostname": host, "trace": deadline.trace},
            )
            try:
                with closing(client.send(pinned, stream=True)) as response:
                    yield response
                return
            except (httpx.ConnectError, httpx.ConnectTimeout) as error:
                failure = SendError(f"cannot connect to {url.host}: {error}")
            except httpx.LocalProtocolError:  # Its text would repeat the header.
                raise SendError(
                    "a header has characters that HTTP does not allow", permanent=True
                ) from None
            except httpx.HTTPError as error:
                failure = SendError(f"no answer from {url.host}: {error}")
                break
    raise _too_slow(url, deadline) if deadline.has_passed else failure
