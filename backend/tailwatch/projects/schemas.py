from datetime import datetime
from typing import Annotated, Literal

from django.core.exceptions import ValidationError
from django.core.validators import validate_email
from ninja import Schema
from pydantic import AfterValidator, Field

from tailwatch.errors import TailwatchError
from tailwatch.findings.models import FindingState
from tailwatch.git import without_credentials
from tailwatch.outbound import parse_url
from tailwatch.projects.models import NAME_PATTERN, Project
from tailwatch.runs.models import Run
from tailwatch.site.schemas import Body, Text
from tailwatch.spec.section import matching

MAX_HISTORY = 1000
MAX_CHANNELS = 20


def _email(address: str) -> str:
    try:
        validate_email(address)
    except ValidationError:
        raise ValueError(f"{address!r} is not an email address") from None
    return address


def _webhook(url: str) -> str:
    try:
        parse_url(url)
    except TailwatchError as error:
        raise ValueError(str(error)) from error
    return url


Name = Annotated[str, matching(NAME_PATTERN, "up to 64 letters, digits, dots, - and _")]
Commits = Literal["every", "newest"]
CheckHours = Annotated[float, Field(ge=0, le=24 * 365, description="0 turns the check off.")]
Webhooks = Annotated[
    list[Annotated[Text, AfterValidator(_webhook)]], Field(max_length=MAX_CHANNELS)
]
Emails = Annotated[list[Annotated[Text, AfterValidator(_email)]], Field(max_length=MAX_CHANNELS)]


class NewProject(Body):
    name: Name
    repository: Annotated[Text, Field(min_length=1, max_length=2000)]
    branch: Text | None = Field(None, description="The repository's default, if left out.")
    spec: Text = Field("", description="YAML that serves for commits with no spec.")
    commits: Commits = Field("every", description="Which commits of a push are measured.")
    history: int = Field(1, ge=0, le=MAX_HISTORY, description="Recent commits to measure now.")
    baseline_check_hours: CheckHours = 24
    fleet: Name = "local"
    slack: Webhooks = Field([])
    emails: Emails = Field([])


class ProjectChanges(Body):
    spec: Text | None = None
    commits: Commits | None = None
    fleet: Name | None = Field(None, description="For the installation's administrators.")
    baseline: str | None = Field(
        None, pattern="^[0-9a-f]{7,64}$", description="A measured commit, or a prefix of one."
    )
    baseline_check_hours: CheckHours | None = None


class CommitOut(Schema):
    sha: str
    subject: str
    author_name: str
    committed_at: datetime


class ProjectOut(Schema):
    name: str
    url: str
    repository: str
    branch: str
    fleet: str = Field(alias="fleet.name")
    commits: Commits
    tip: CommitOut | None
    baseline: CommitOut | None
    baseline_check_hours: float
    poll_error: str
    open_findings: int
    active_runs: int

    @staticmethod
    def resolve_repository(project: Project) -> str:
        return without_credentials(project.repository)

    @staticmethod
    def resolve_open_findings(project: Project) -> int:
        return project.findings.filter(state=FindingState.OPEN).count()

    @staticmethod
    def resolve_active_runs(project: Project) -> int:
        return project.runs.exclude(state__in=Run.ENDED).count()
