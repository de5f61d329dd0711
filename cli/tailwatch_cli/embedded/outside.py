"""Checks the services that the user supplies, so that a wrong URL fails at once and by name."""

import re
from collections.abc import Callable, Mapping

import psycopg
import redis

from tailwatch_cli.embedded.errors import ServiceError

_TIMEOUT_SECONDS = 10


def _open_database(url: str) -> None:
    psycopg.connect(url, connect_timeout=_TIMEOUT_SECONDS).close()


def _open_redis(url: str) -> None:
    with redis.Redis.from_url(url, socket_timeout=_TIMEOUT_SECONDS) as client:
        client.ping()


# Email and Prometheus are not contacted: Tailwatch can start while they are down.
_SERVICES: dict[str, tuple[tuple[str, ...], Callable[[str], None] | None]] = {
    "DATABASE_URL": (("postgresql://", "postgres://"), _open_database),
    "REDIS_URL": (("redis://", "rediss://"), _open_redis),
    "EMAIL_URL": (("smtp://", "smtp+tls://", "smtps://"), None),
    "PROMETHEUS_URL": (("http://", "https://"), None),
}


def check(env: Mapping[str, str]) -> None:
    for variable, (schemes, connect) in _SERVICES.items():
        if not (url := env.get(variable)):
            continue
        advice = "Correct it, or unset it to use the embedded service."
        if not url.startswith(schemes):
            raise ServiceError(f"{variable} must start with {' or '.join(schemes)}. {advice}")
        try:
            if connect:
                connect(url)
        except (psycopg.Error, redis.RedisError, ValueError) as error:
            reason = _without_password(str(error).strip(), url)
            raise ServiceError(f"Cannot connect to {variable}: {reason}\n{advice}") from None


def _without_password(message: str, url: str) -> str:
    """An error about a malformed URL may quote it."""
    found = re.search(r"://[^:]*:(.+)@", url)
    return message.replace(found[1], "***") if found else message
