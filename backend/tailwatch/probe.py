"""A container's health check: `python -m tailwatch.probe worker|scheduler`.

It does not start Django, since it runs often and a trial may be under way on the same machine.
"""

import socket
import sys

from redis import RedisError

from tailwatch.adapters.heartbeats import DEAD_AFTER_SECONDS, alive
from tailwatch.adapters.startup import use_settings


def why_unhealthy(role: str) -> str | None:
    host = socket.gethostname()
    try:
        beats = alive()
    except RedisError as error:
        return f"Redis is out of reach: {error}"
    if any(beat.role == role and beat.name.rpartition("@")[2] == host for beat in beats):
        return None
    return f"No {role} on {host} has been heard in {DEAD_AFTER_SECONDS} s."


if __name__ == "__main__":
    if sys.argv[1:] not in (["worker"], ["scheduler"]):
        sys.exit("Usage: python -m tailwatch.probe worker|scheduler")
    use_settings()
    sys.exit(why_unhealthy(sys.argv[1]))
