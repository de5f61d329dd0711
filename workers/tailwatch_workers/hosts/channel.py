"""Requests and replies over an agent's pipes. docs/agent.md has the protocol."""

import contextlib
import itertools
import json
import threading
from concurrent.futures import Future
from typing import IO, Any

from tailwatch.errors import TailwatchError

# A host runs somebody's code, so what it sends is limited like any other input.
MAX_REPLY_BYTES = 16 * 2**20
# How much later than its own timeout a reply may come before the host counts as lost.
PATIENCE_SECONDS = 60

Reply = dict[str, Any]


class HostError(TailwatchError):
    """The host failed, not the target."""

    def __init__(self, message: str, code: str = "lost") -> None:
        super().__init__(message)
        self.code = code


class Channel:
    def __init__(self, name: str, requests: IO[bytes], replies: IO[bytes]) -> None:
        self._name = name
        self._requests = requests
        self._ids = itertools.count(1)
        self._waiting: dict[int, Future[Reply]] = {}
        self._writing = threading.Lock()
        self._lost: HostError | None = None
        threading.Thread(target=self._read, args=(replies,), daemon=True).start()

    def send(self, op: str, **fields: object) -> Future[Reply]:
        future: Future[Reply] = Future()
        with self._writing:
            request_id = next(self._ids)
            # Registered before the check, so the reader either fails it or has already stopped.
            self._waiting[request_id] = future
            if self._lost:
                raise self._lost
            try:
                self._requests.write(json.dumps({"id": request_id, "op": op, **fields}).encode())
                self._requests.write(b"\n")
                self._requests.flush()
            except (OSError, ValueError) as error:
                raise HostError(f"lost the connection to {self._name}") from error
        return future

    def receive(self, future: Future[Reply], expected_seconds: float = 0) -> Reply:
        try:
            return future.result(expected_seconds + PATIENCE_SECONDS)
        except TimeoutError:
            raise HostError(f"{self._name} stopped answering") from None

    def close(self) -> None:
        """The agent then stops every attached process and exits."""
        with contextlib.suppress(OSError):
            self._requests.close()

    def _read(self, replies: IO[bytes]) -> None:
        reason = f"lost the connection to {self._name}"
        try:
            while line := replies.readline(MAX_REPLY_BYTES):
                self._deliver(json.loads(line))
        except (OSError, ValueError, LookupError, TypeError):
            reason = f"{self._name} sent a reply that is malformed or too long"
        self._lost = HostError(reason)
        while self._waiting:
            self._waiting.popitem()[1].set_exception(self._lost)

    def _deliver(self, reply: Reply) -> None:
        future = self._waiting[reply["id"]]
        if "ok" in reply:
            future.set_result(reply["ok"])
        else:
            error = reply["error"]
            future.set_exception(HostError(f"{self._name}: {error['message']}", error["code"]))
        del self._waiting[reply["id"]]
