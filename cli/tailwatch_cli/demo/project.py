"""Adds the demo through the API, as any user's project is added, and follows its findings."""

import time
from dataclasses import dataclass
from pathlib import Path

import httpx

from tailwatch_cli.demo import repository
from tailwatch_cli.embedded.errors import ServiceError

_NAME = "demo"
# Each look costs the web server a few milliseconds, on the cores that are being measured.
_POLL_SECONDS = 3


@dataclass(frozen=True)
class Finding:
    summary: str
    url: str


class DemoProject:
    def __init__(self, server_url: str, token: str) -> None:
        # trust_env would send the token through the user's HTTP proxy.
        self._api = httpx.Client(
            base_url=f"{server_url}/api/v1",
            headers={"Authorization": f"Bearer {token}"},
            trust_env=False,
        )
        self._seen: set[object] = set()
        self._next_poll = 0.0

    def add(self, path: Path) -> str:
        """Returns a line that tells the user what happens next."""
        repository.create(path)
        # Every commit but the first, which has no parent to be compared with.
        history = len(repository.PATCHES) - 1
        project = {"name": _NAME, "repository": str(path), "history": history}
        try:
            response = self._api.post(
                "/projects", json=project | {"emails": ["team@example.com"]}, timeout=60
            )
        except httpx.HTTPError as error:
            raise ServiceError(f"Could not add the demo: {error}") from error
        if response.status_code == httpx.codes.CONFLICT:
            return f"The demo is watching {path}. Commit there to have a change measured."
        if not response.is_success:
            raise ServiceError(f"Could not add the demo: {response.status_code} {response.text}")
        return f"The demo is measuring {history} commits of {path}. One made its server slower."

    def new_findings(self) -> list[Finding]:
        if time.monotonic() < self._next_poll:
            return []
        self._next_poll = time.monotonic() + _POLL_SECONDS
        try:
            response = self._api.get(f"/projects/{_NAME}/findings").raise_for_status()
        except httpx.HTTPError:
            return []  # The web server is restarting, or the user has deleted the project.
        new = [item for item in response.json()["items"] if item["id"] not in self._seen]
        self._seen.update(item["id"] for item in new)
        return [Finding(item["summary"], item["url"]) for item in new]
