"""Long jobs on a host, such as builds. They run detached, so that any worker can rejoin them."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from tailwatch.core.quantities import SECOND
from tailwatch_workers.hosts.host import Host
from tailwatch_workers.measuring.common.context import Dependencies
from tailwatch_workers.measuring.common.disk_space import require_disk_space
from tailwatch_workers.measuring.common.errors import CommitError

POLL_NS = 30 * SECOND

# The sandbox makes a hidden file look missing, so "No such file" may also be its doing.
_REFUSED_FILE = re.compile("Permission denied|No such file|Read-only file|Operation not permitted")
_CONFINEMENT_HINT = (
    "\n\nCommands on this fleet run in a sandbox. If this one needs a file outside the "
    "repository, an administrator can add it to the fleet's variable `readable` or `writable`."
)


@dataclass(frozen=True)
class DetachedJob:
    host: Host
    name: str
    commit: str
    noun: str
    """What messages call the job, such as `the build`."""
    doing: str
    """What progress reports say that it is doing, such as `building 0123456789`."""
    timeout_ns: int

    def run(self, start: Callable[[], None], deps: Dependencies) -> None:
        """Call `start` and wait. A job that is running, or failed unobserved, is not restarted."""
        host, unseen = self.host, self.host.dir / "unseen-jobs"
        status = host.status(self.name)
        is_startable = status is None or status.code == 0
        has_failed = status is not None and status.state == "exited" and status.code != 0
        if is_startable or (has_failed and not host.exists(unseen / self.name)):
            deps.report(self.doing[0].upper() + self.doing[1:])
            deps.expect(self.timeout_ns)
            start()
            host.write(unseen / self.name, b"")
        while (status := host.wait(self.name, POLL_NS)).state == "running":
            deps.report(f"Still {self.doing}")
            deps.while_waiting()
        host.remove(unseen / self.name)
        if status.code != 0:
            log = host.log_tail(host.log_path(self.name))
            require_disk_space(host, log)
            if host.is_confined and _REFUSED_FILE.search(log):
                log += _CONFINEMENT_HINT
            raise CommitError(self.commit, f"{self.noun} {status.ending()}", log)
