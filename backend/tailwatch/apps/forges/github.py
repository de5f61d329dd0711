"""GitHub's REST API and webhooks, for github.com and Enterprise Server."""

import hmac
import re
from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import quote

from pydantic import BaseModel, Field

from tailwatch.apps.common.fields import Url
from tailwatch.apps.forges.client import (
    STATUS_NAME,
    Change,
    Client,
    Facts,
    Repository,
    RepositoryPath,
    Status,
    StatusTarget,
    shortened,
)

MAX_DESCRIPTION_CHARS = 140

_STATES = {
    "pending": "pending",
    "passed": "success",
    "regressed": "failure",
    "unconfirmed": "error",
    "suspect": "error",
    "failed": "error",
}


class _Repository(Repository):
    path: RepositoryPath = Field(alias="full_name")
    web_url: Url = Field(alias="html_url")


class _RepositoryId(BaseModel):
    id: int


class _End(BaseModel):
    sha: str
    ref: str
    repo: _RepositoryId | None
    """None once a fork has been deleted."""


class _Pull(BaseModel):
    title: str
    state: str
    html_url: str
    user: dict[str, Any] | None
    head: _End
    base: _End


class GitHub(Client):
    name = "GitHub"
    repository_shape = _Repository
    token_needs = (
        "an owner who may push, and write access to Commit statuses and Pull requests "
        "(or, if it is a classic token, the scope repo)"
    )

    @staticmethod
    def api_url_for(host: str) -> str:
        return "https://api.github.com" if host == "github.com" else f"https://{host}/api/v3"

    @staticmethod
    def is_genuine(secret: str, headers: Mapping[str, str], body: bytes) -> bool:
        expected = "sha256=" + hmac.new(secret.encode(), body, "sha256").hexdigest()
        offered = headers.get("X-Hub-Signature-256", "")
        return hmac.compare_digest(expected.encode(), offered.encode())

    @staticmethod
    def subject_of(headers: Mapping[str, str]) -> str | None:
        subjects = dict.fromkeys(("push", "create", "delete", "merge_group"), "refs")
        return (subjects | {"pull_request": "pull"}).get(headers.get("X-GitHub-Event", ""))

    @staticmethod
    def number_in(payload: Any) -> object:
        return payload["pull_request"]["number"]

    @property
    def root(self) -> str:
        return f"{self.forge.api_url}/repos/{quote(self.forge.repository)}"

    def fallback_probe_path(self) -> str:
        return "/pulls"

    def facts(self, number: int) -> Facts:
        pull = self.read(_Pull, self.call("GET", f"/pulls/{number}"))
        head, base = pull.head, pull.base
        facts = {
            "title": pull.title,
            "author": (pull.user or {}).get("login", ""),
            "url": pull.html_url,
            "is_open": pull.state == "open",
            "from_fork": not (head.repo and base.repo and head.repo.id == base.repo.id),
            "head_sha": head.sha,
            "source_branch": head.ref,
            "target_branch": base.ref,
        }
        return self.read(Facts, facts)

    def changes(self) -> Iterator[Change]:
        for pull in self.pages("/pulls", "state=all&sort=updated&direction=desc"):
            yield self.read(Change, pull)

    def head_ref(self, number: int) -> str:
        return f"refs/pull/{number}/head"

    def set_status(self, target: StatusTarget, status: Status) -> None:
        # GitHub refuses a description with a character of four bytes.
        description = re.sub("[\U00010000-\U0010ffff]", "\ufffd", status.description)
        body = {
            "context": STATUS_NAME,
            "state": _STATES[status.state],
            "description": shortened(description, MAX_DESCRIPTION_CHARS),
            "target_url": status.url,
        }
        self.call("POST", f"/statuses/{target.sha}", body)

    def comments_path(self, number: int) -> str:
        return f"/issues/{number}/comments"

    def edit_comment(self, number: int, comment_id: int, body: str) -> None:
        self.call("PATCH", f"/issues/comments/{comment_id}", {"body": body})
