"""Redis, for what may be lost: heartbeats and live figures."""

from functools import cache

from django.conf import settings
from redis import Redis
from redis.backoff import NoBackoff
from redis.retry import Retry

TIMEOUT_SECONDS = 2


def redis_client() -> Redis:
    return _client_for(settings.REDIS_URL)


def redis_time() -> float:
    """Redis's clock is used because all hosts share it."""
    seconds, microseconds = redis_client().time()
    return seconds + microseconds / 1e6


@cache
def _client_for(url: str) -> Redis:
    # The one retry replaces a connection that Redis closed when it restarted.
    return Redis.from_url(
        url,
        socket_timeout=TIMEOUT_SECONDS,
        socket_connect_timeout=TIMEOUT_SECONDS,
        retry=Retry(NoBackoff(), 1),
    )
