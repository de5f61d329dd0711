"""Why measuring could not go on."""

from tailwatch.errors import TailwatchError


class CommitError(TailwatchError):
    """The commit's own fault: it did not build, start or keep answering."""

    def __init__(self, commit: str, what: str, log_tail: str = "") -> None:
        log = f"\nThe end of its log:\n{log_tail}" if log_tail.strip() else ""
        super().__init__(f"Commit {commit[:10]}: {what}.{log}")
        self.commit = commit


class GeneratorError(TailwatchError):
    """The load could not be generated, through no fault of the target."""
