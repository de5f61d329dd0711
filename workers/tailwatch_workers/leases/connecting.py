"""From a ready lease to connected hosts."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from django.conf import settings
from django.db.models import F

from tailwatch.fleets.models import Lease
from tailwatch_workers.hosts.host import Host, Hosts
from tailwatch_workers.hosts.local import local_host
from tailwatch_workers.leases.contract import Outputs

# What a toolchain needs. The rest of a worker's environment holds the server's secrets.
_PASSED_ON = (
    *("PATH", "HOME", "USER", "LOGNAME", "LANG", "LC_ALL", "TMPDIR", "TZ"),
    *("CARGO_HOME", "RUSTUP_HOME", "GOPATH", "GOROOT", "JAVA_HOME", "PYENV_ROOT", "PYENV_VERSION"),
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE"),
)


@contextmanager
def connect(lease: Lease) -> Iterator[Hosts]:
    """Each connection has a higher epoch, so the agents drop whoever was there before."""
    lease.store(connections=F("connections") + 1)
    lease.refresh_from_db(fields=["connections"])
    env = {name: os.environ[name] for name in _PASSED_ON if name in os.environ}
    cache = settings.HOME / "builds" / str(lease.project_id)
    leased = Outputs.read(lease.outputs).hosts
    with ExitStack() as stack:
        hosts: dict[str, Host] = {
            folder: stack.enter_context(local_host(Path(folder), cache, env, lease.connections))
            for folder in {each.work_dir for each in leased}
        }
        yield Hosts(
            target=next(hosts[each.work_dir] for each in leased if each.role == "target"),
            generators=[hosts[each.work_dir] for each in leased if each.role == "generator"],
        )
