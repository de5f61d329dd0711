"""Long work on a host. It runs detached, so that any worker can join it."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from tailwatch.core.quantities import SECOND
from tailwatch_workers.hosts.host import Host
from tailwatch_workers.measuring.common.context import Provisions
from tailwatch_workers.measuring.common.disk_space import require_room
from tailwatch_workers.measuring.common.errors import CommitError

POLL_NS = 30 * SECOND

# A hidden file looks like a missing one.
_REFUSED_FILE = re.compile("Permission denied|No such file|Read-only file|Operation not permitted")
_CONFINEMENT_HINT = (
    "\n\nCommands on this fleet are confined. If this one needs a file outside the repository, "
    "an administrator can add it to the fleet's variable `readable` or `writable`."
)


@dataclass(frozen=True)
class Job:
    host: Host
    name: str
    commit: str
    noun: str
    """Such as `the build`."""
    doing: str
    """Such as `building 0123456789`."""
    timeout_ns: int

    def run(
        self, start: Callable[[], None], provisions: Provisions, report: Callable[[str], None]
    ) -> None:
        """`start` spawns it, unless it is under way or has failed since anyone last looked."""
        host, unseen = self.host, self.host.dir / "unseen-jobs"
        status = host.status(self.name)
        has_failed = status is not None and status.state == "exited" and status.code != 0
        if (
            status is None
            or status.code == 0
            or (has_failed and self.name not in host.entries(unseen))
        ):
            report(self.doing[0].upper() + self.doing[1:])
            provisions.expect(self.timeout_ns)
            start()
            host.write(unseen / self.name, b"")
        while (status := host.wait(self.name, POLL_NS)).state == "running":
            report(f"Still {self.doing}")
            provisions.while_waiting()
        host.remove(unseen / self.name)
        if status.code != 0:
            log = host.log_tail(host.log_path(self.name))
            require_room(host, log)
            if host.is_confined and _REFUSED_FILE.search(log):
                log += _CONFINEMENT_HINT
            raise CommitError(self.commit, f"{self.noun} {status.ending()}", log)
