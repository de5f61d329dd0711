"""Why measuring could not go on."""

from tailwatch.core.errors import TailwatchError


class CommitError(TailwatchError):
    """The commit's own fault: it did not build, start or keep answering."""

    def __init__(self, commit: str, what: str, log_tail: str = "", *, named: bool = True) -> None:
        """An observation of a running service is not `named`, since its id means nothing."""
        log = f"\nThe end of its log:\n{log_tail}" if log_tail.strip() else ""
        where = f"Commit {commit[:10]}: " if named and commit.isalnum() else ""
        super().__init__(f"{where}{what}.{log}")
        self.commit = commit
        self.what = what

    def locate(self, scenario: str) -> None:
        """For a sweep, where it matters at which point."""
        self.args = (str(self).replace(self.what, f"in {scenario}, {self.what}", 1),)


class GeneratorError(TailwatchError):
    """The load could not be generated, through no fault of the target."""
