"""The spec's `setup`, which prepares the target host once for each lease and recipe."""

import hashlib
import json
from collections.abc import Callable

from tailwatch.spec.quantities import SECOND
from tailwatch_workers.hosts.host import Host
from tailwatch_workers.measuring.failures import CommitError
from tailwatch_workers.measuring.sources import Source

_DONE = "done"
_SET_UP = f"""
mkdir -p "$1/work"; cd "$1/work"
/bin/sh -ec "$2"
touch ../{_DONE}
"""


def setup_recipe(source: Source) -> str | None:
    setup = source.spec.setup
    return json.dumps([setup.run, setup.env], sort_keys=True) if setup else None


def set_up(host: Host, source: Source, report: Callable[[str], None]) -> bool:
    """True if it had to be run. One that is already under way is joined."""
    setup, recipe = source.spec.setup, setup_recipe(source)
    if setup is None or recipe is None:
        return False
    name = f"setup-{hashlib.sha256(recipe.encode()).hexdigest()[:24]}"
    if _DONE in host.entries(host.dir / name):
        return False
    report("Running the setup")
    if not host.is_running(name):
        argv = ["/bin/sh", "-ec", _SET_UP, "setup", str(host.dir / name), setup.run]
        host.spawn(name, argv, env=setup.env, deadline_ns=setup.timeout, detached=True)
    while (status := host.wait(name, 30 * SECOND)).state == "running":
        report("Still running the setup")
    if status.code != 0:
        log = host.log_tail(host.log_path(name))
        raise CommitError(source.commit, f"the setup {status.ending()}", log)
    return True
