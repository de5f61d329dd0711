"""The errors that stop a measurement."""

from tailwatch.core.errors import TailwatchError


class CommitError(TailwatchError):
    """The commit is at fault: it did not build, did not start, or stopped responding."""

    def __init__(self, commit: str, what: str, log_tail: str = "", *, named: bool = True) -> None:
        """Pass `named=False` for a live service, whose commit id would mean nothing to the user."""
        log = f"\nThe end of its log:\n{log_tail}" if log_tail.strip() else ""
        where = f"Commit {commit[:10]}: " if named and commit.isalnum() else ""
        super().__init__(f"{where}{what}.{log}")
        self.commit = commit
        self.what = what

    def locate(self, scenario: str) -> None:
        """Add the scenario's name to the message, to show at which point of a sweep it failed."""
        self.args = (str(self).replace(self.what, f"in {scenario}, {self.what}", 1),)


class GeneratorError(TailwatchError):
    """The load could not be generated, through no fault of the target."""
