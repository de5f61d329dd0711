"""Tells a full disk from a broken commit, which would be remembered and never used as a base."""

from tailwatch.core import full_disk
from tailwatch.core.errors import TailwatchError
from tailwatch.core.quantities import MINUTE
from tailwatch_workers.hosts.channel import HostError
from tailwatch_workers.hosts.host import Host

# A program that fails for want of room often removes what it had written.
FULL_BELOW_BYTES = 16 * 2**20

_FULL = 28
# It answers by its status, since there may be no room for its output.
_LOOK = f"""
for folder in "$@" "${{TMPDIR:-/tmp}}"; do
  sizes=$(stat -f -c '%b > 0 && %a * %S < {FULL_BELOW_BYTES}' "$folder" 2>/dev/null) || continue
  [ $(($sizes)) = 0 ] || exit {_FULL}
done
"""


class HostFullError(TailwatchError):
    pass


def require_room(host: Host, log: str = "") -> None:
    """For after a failure, whose log may say so."""
    if full_disk.says_full(log) or _is_full(host):
        tail = f"\nThe end of the log:\n{log}" if log.strip() else ""
        raise HostFullError(f"A disk of the lease is full. Make room, and retry the run.{tail}")


def _is_full(host: Host) -> bool:
    argv = ["/bin/sh", "-c", _LOOK, "room", str(host.dir), str(host.places.cache)]
    try:
        host.spawn("room", argv, deadline_ns=MINUTE)
        return host.wait("room", 2 * MINUTE).code == _FULL
    except HostError as error:
        if full_disk.says_full(str(error)):
            return True
        raise
