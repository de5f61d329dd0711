"""GitLab's REST API and webhooks. Its merge requests are pull requests here."""

import hmac
from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import quote

from pydantic import BaseModel, Field

from tailwatch.forges.client import STATUS_NAME, Change, Client, Facts, Id, Status, shortened
from tailwatch.forges.models import PullRequest
from tailwatch.outbound import SendError
from tailwatch.site.schemas import Url

MAX_DESCRIPTION_CHARS = 255

_STATES = {
    "pending": "pending",
    "passed": "success",
    "regressed": "failed",
    "unconfirmed": "failed",
    "suspect": "failed",
    "failed": "failed",
}


class _Project(BaseModel):
    web_url: Url


class _Change(Change):
    number: Id = Field(alias="iid")


class _MergeRequest(BaseModel):
    title: str
    state: str
    web_url: str
    author: dict[str, Any] | None
    sha: str | None
    source_branch: str
    target_branch: str
    source_project_id: int | None
    target_project_id: int


class GitLab(Client):
    name = "GitLab"

    @staticmethod
    def api_url_for(host: str) -> str:
        return f"https://{host}/api/v4"

    @staticmethod
    def is_genuine(secret: str, headers: Mapping[str, str], body: bytes) -> bool:
        return hmac.compare_digest(secret.encode(), headers.get("X-Gitlab-Token", "").encode())

    @staticmethod
    def subject_of(headers: Mapping[str, str]) -> str | None:
        subjects = {"Push Hook": "refs", "Tag Push Hook": "refs", "Merge Request Hook": "pull"}
        return subjects.get(headers.get("X-Gitlab-Event", ""))

    @staticmethod
    def number_in(payload: Any) -> object:
        return payload["object_attributes"]["iid"]

    @property
    def root(self) -> str:
        return f"{self.forge.api_url}/projects/{quote(self.forge.repository, safe='')}"

    def web_url(self) -> str:
        return self.read(_Project, self.call("GET", "")).web_url

    def facts(self, number: int) -> Facts:
        request = self.read(_MergeRequest, self.call("GET", f"/merge_requests/{number}"))
        if request.sha is None:
            raise SendError("The merge request has no commits yet.", permanent=True)
        facts = request.model_dump(include={"title", "source_branch", "target_branch"}) | {
            "author": (request.author or {}).get("username", ""),
            "url": request.web_url,
            "is_open": request.state == "opened",
            "from_fork": request.source_project_id != request.target_project_id,
            "head_sha": request.sha,
        }
        return self.read(Facts, facts)

    def changes(self) -> Iterator[Change]:
        for request in self.pages("/merge_requests", "state=all&order_by=updated_at&sort=desc"):
            yield self.read(_Change, request)

    def head_ref(self, number: int) -> str:
        return f"refs/merge-requests/{number}/head"

    def set_status(self, pull: PullRequest, status: Status) -> None:
        body = {
            "name": STATUS_NAME,
            "state": _STATES[status.state],
            "description": shortened(status.description, MAX_DESCRIPTION_CHARS),
            "target_url": status.url,
            # A fork's branch may share its name with one of ours.
            "ref": self.head_ref(pull.number) if pull.from_fork else pull.source_branch,
        }
        try:
            self.call("POST", f"/statuses/{pull.head_sha}", body)
        except SendError as error:
            # GitLab refuses to go from pending to pending, even with another description.
            if "Cannot transition status" not in str(error):
                raise

    def comments_path(self, number: int) -> str:
        return f"/merge_requests/{number}/notes"

    def edit_comment(self, number: int, comment_id: int, body: str) -> None:
        self.call("PUT", f"{self.comments_path(number)}/{comment_id}", {"body": body})
