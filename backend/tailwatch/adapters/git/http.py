"""HTTP requests for a commit's files, to addresses that the commit may have chosen.

Errors name the host alone, since a download's address is often signed.
"""

import ssl
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace

import httpx

from tailwatch.adapters.deadline import Deadline
from tailwatch.adapters.git.process import GitError
from tailwatch.adapters.git.repository import FETCH_TIMEOUT_SECONDS, printable

SILENCE_SECONDS = 60
MAX_REDIRECTS = 5

_MEDIA_HEADERS = ("accept", "content-type")


class TransientError(GitError):
    """Another try may succeed."""


class UnauthorizedError(GitError):
    pass


@dataclass(frozen=True)
class Address:
    url: httpx.URL = field(repr=False)
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    is_own: bool = False
    """Whether it is on the repository's own server, and was not given by another server."""

    def redirected_to(self, location: str) -> "Address":
        """A change of scheme, host or port drops the credentials and `is_own`."""
        url = parse_url(location, self.url)
        if same_origin(url, self.url):
            return replace(self, url=url)
        return Address(url, {k: v for k, v in self.headers.items() if k in _MEDIA_HEADERS})

    def with_headers(self, headers: Mapping[str, str] | None) -> "Address":
        added = {name.lower(): value for name, value in (headers or {}).items()}
        return replace(self, headers={**self.headers, **added})


def parse_url(text: str, base: httpx.URL | None = None) -> httpx.URL:
    try:
        url = base.join(text) if base else httpx.URL(text)
        if url.scheme in ("http", "https") and url.host and 0 <= (url.port or 0) <= 65535:
            return url
    except (httpx.InvalidURL, ValueError):
        pass
    raise GitError("an address is not an https:// or http:// URL")


def same_origin(one: httpx.URL, other: httpx.URL) -> bool:
    return (one.scheme, one.netloc) == (other.scheme, other.netloc)


class Transport:
    def __init__(self, check_host: Callable[[str], Sequence[str]] | None) -> None:
        self._check_host = check_host
        self._ends_at = time.monotonic() + FETCH_TIMEOUT_SECONDS
        self._tls = ssl.create_default_context()

    def chunks(self, address: Address, limit: int, body: object = None) -> Iterator[bytes]:
        """Streams the response to a GET, or to a POST if there is a `body` to send as JSON."""
        with self._reply(address, body) as (last, response):
            yield from _limited(response, limit, last.url.host)

    def after_redirects(self, address: Address) -> Address:
        with self._reply(address, None) as (last, _):
            return last

    @contextmanager
    def _reply(self, address: Address, body: object) -> Iterator[tuple[Address, httpx.Response]]:
        with Deadline(self._ends_at - time.monotonic()) as deadline:
            for _ in range(MAX_REDIRECTS + 1):
                if deadline.has_passed:
                    raise GitError(f"the download took over {FETCH_TIMEOUT_SECONDS} s")
                with self._exchange(address, body, deadline) as response:
                    if response.status_code == 200:
                        yield address, response
                        return
                if not response.has_redirect_location:
                    raise _error(address.url.host, response)
                address = address.redirected_to(response.headers["Location"])
        raise GitError(f"{address.url.host} redirects more than {MAX_REDIRECTS} times")

    @contextmanager
    def _exchange(
        self, address: Address, body: object, deadline: Deadline
    ) -> Iterator[httpx.Response]:
        url, host = address.url, address.url.raw_host.decode()
        check = None if address.is_own else self._check_host
        headers = dict(address.headers)
        headers |= {"host": url.netloc.decode(), "accept-encoding": "identity"}
        failure: httpx.HTTPError | None = None
        with httpx.Client(timeout=SILENCE_SECONDS, verify=self._tls, trust_env=not check) as client:
            # Connect to the IP address that was checked, since a second lookup could differ.
            for ip in check(host) if check else [host]:
                try:
                    request = client.build_request(
                        "POST" if body else "GET",
                        url.copy_with(host=ip),
                        json=body,
                        headers=headers,
                        extensions={"trace": deadline.trace}
                        | ({"sni_hostname": host} if check else {}),
                    )
                    with closing(client.send(request, stream=True)) as response:
                        yield response
                    return
                except (httpx.ConnectError, httpx.ConnectTimeout) as error:
                    failure = error
                except (httpx.LocalProtocolError, UnicodeError):
                    # The error's own text would repeat the header.
                    raise GitError("a header has characters that HTTP does not allow") from None
                except httpx.HTTPError as error:
                    raise TransientError(f"no answer from {host}: {error}") from None
        raise TransientError(f"cannot connect to {host}: {failure}")


def _limited(response: httpx.Response, limit: int, host: str) -> Iterator[bytes]:
    for chunk in response.iter_raw():
        if response.num_bytes_downloaded > limit:
            raise GitError(f"{host} sent more than the {limit:,} bytes that were expected")
        yield chunk


def _error(host: str, response: httpx.Response) -> GitError:
    status = response.status_code
    answered = printable(f"{host} answered {status} {response.reason_phrase}")
    if status in (401, 403):
        return UnauthorizedError(f"{answered}. Check the project's credentials")
    return TransientError(answered) if status == 429 or status >= 500 else GitError(answered)
