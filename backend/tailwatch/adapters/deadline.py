"""One time limit for a whole call to another service, from the name look-up to the last byte.

A socket's timeout starts again with each byte, so a peer that trickles would never meet it.
"""

import socket
import threading
import time
from collections.abc import Mapping
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, Self


class Deadline:
    """When time is up it shuts down the sockets that it watches, which ends any read or write."""

    def __init__(self, seconds: float) -> None:
        self.seconds, self._began = seconds, time.monotonic()
        self._changed = threading.Condition()
        self._sockets: list[socket.socket] = []
        self._is_over = False

    def __enter__(self) -> Self:
        threading.Thread(target=self._enforce, name="deadline", daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        with self._changed:
            self._is_over = True
            for each in self._sockets:
                each.close()
            self._changed.notify()

    @property
    def remaining(self) -> float:
        return self._began + self.seconds - time.monotonic()

    @property
    def has_passed(self) -> bool:
        return self.remaining <= 0

    def extend_to(self, seconds: float) -> None:
        """`seconds` counts from the start. A deadline that has passed cannot be extended."""
        with self._changed:
            if not self.has_passed:
                self.seconds = seconds
                self._changed.notify()

    def timeout(self, most: float) -> float:
        """The timeout for a wait that cannot be interrupted, such as a connect."""
        if (remaining := self.remaining) <= 0:
            raise TimeoutError
        return min(most, remaining)

    def watch(self, connection: socket.socket) -> None:
        with self._changed:
            # TLS takes over the socket object, so this keeps a descriptor of its own.
            self._sockets.append(connection.dup())
            self._changed.notify()

    def trace(self, event: str, info: Mapping[str, Any]) -> None:
        """Give this to httpx as a request's `trace` extension, to watch its connection."""
        if event.endswith(".connect_tcp.complete"):
            self.watch(info["return_value"].get_extra_info("socket"))

    def _enforce(self) -> None:
        with self._changed:
            while not self._is_over:
                remaining = self.remaining
                if remaining <= 0:
                    for each in self._sockets:
                        with suppress(OSError):
                            each.shutdown(socket.SHUT_RDWR)
                self._changed.wait(remaining if remaining > 0 else None)


def resolve_host(host: str, seconds: float) -> list[str]:
    """Uses a thread, because a slow DNS lookup cannot be interrupted, only abandoned."""
    found = Future[list[str]]()

    def ask() -> None:
        try:
            entries = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
            found.set_result(list(dict.fromkeys(str(entry[4][0]) for entry in entries)))
        except Exception as error:
            found.set_exception(error)

    threading.Thread(target=ask, name="look-up", daemon=True).start()
    try:
        return found.result(seconds)
    except TimeoutError:
        raise TimeoutError("the name server gave no answer in time") from None
