"""The spec's `setup`, which prepares a host once for each lease and recipe."""

import hashlib
import json
from collections.abc import Callable

from tailwatch.core.spec.references import SecretScope
from tailwatch_workers.hosts.host import Host
from tailwatch_workers.measuring.common.context import Provisions
from tailwatch_workers.measuring.common.jobs import Job
from tailwatch_workers.measuring.common.sources import Source
from tailwatch_workers.measuring.common.templates import Filler

_DONE = "done"
_SET_UP = f"""
trap 'rm -rf "$1/secrets"' EXIT
mkdir -p "$1/work"; cd "$1/work"
/bin/sh -ec "$2"
touch ../{_DONE}
"""


def setup_recipe(source: Source) -> str | None:
    setup = source.spec.setup
    return json.dumps([setup.run, setup.env], sort_keys=True) if setup else None


def set_up(
    host: Host, source: Source, provisions: Provisions, report: Callable[[str], None]
) -> bool:
    """True if it had to be run. One that is already under way is joined."""
    setup, recipe = source.spec.setup, setup_recipe(source)
    if setup is None or recipe is None:
        return False
    name = f"setup-{hashlib.sha256(recipe.encode()).hexdigest()[:24]}"
    folder = host.dir / name
    if _DONE in host.entries(folder):
        return False

    def start() -> None:
        filler = Filler(
            host, source.commit, provisions.secrets, SecretScope.BUILD, folder / "secrets", {}
        )
        argv = ["/bin/sh", "-ec", _SET_UP, "setup", str(folder), setup.run]
        env = filler.with_env(setup.env).variables
        host.spawn(name, argv, env=env, deadline_ns=setup.timeout, detached=True)

    job = Job(host, name, source.commit, "the setup", "running the setup", setup.timeout)
    job.run(start, provisions, report)
    return True
