"""Which workers and schedulers are alive. Ages are on Redis's clock, so hosts' clocks may differ.

Heartbeats are used only for monitoring and by the doctor.
"""

import json
import logging
import os
import socket
import threading
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, cast

from redis import RedisError

from tailwatch.adapters.redis_client import redis_client, redis_time

Role = Literal["worker", "scheduler"]

QUEUES = ("measure", "terraform", "reap", "deliver", "default")
"""Every queue needs at least one worker."""
BEAT_SECONDS = 5
DEAD_AFTER_SECONDS = 30
_KEY = "tailwatch:heartbeats:1"

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Heartbeat:
    role: Role
    name: str
    queues: tuple[str, ...]
    age_seconds: float


def alive() -> list[Heartbeat]:
    """Raises RedisError if Redis is out of reach."""
    now = redis_time()
    found = redis_client().zrangebyscore(_KEY, now - DEAD_AFTER_SECONDS, "inf", withscores=True)
    beats = []
    for member, at in cast(list[tuple[bytes, float]], found):
        role, name, queues, _pid = json.loads(member)
        beats.append(Heartbeat(role, name, tuple(queues), max(0.0, now - at)))
    return sorted(beats, key=lambda each: (each.role, each.name))


class HeartbeatSender:
    """Sends this process's heartbeats. It never raises, so work goes on while Redis is down."""

    def __init__(self, role: Role, name: str = "", queues: Iterable[str] = ()) -> None:
        self._member = json.dumps([role, name or socket.gethostname(), sorted(queues), os.getpid()])
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._keep_beating, name="heartbeat", daemon=True)
        self._redis_is_up = True

    def beat(self) -> None:
        try:
            now = redis_time()
            with redis_client().pipeline() as commands:
                commands.zadd(_KEY, {self._member: now})
                commands.zremrangebyscore(_KEY, "-inf", now - DEAD_AFTER_SECONDS)
                commands.execute()
        except RedisError as error:
            if self._redis_is_up:
                logger.warning("Redis does not take heartbeats: %s", error)
            self._redis_is_up = False
        else:
            self._redis_is_up = True

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stopped.set()
        self._thread.join()
        try:
            redis_client().zrem(_KEY, self._member)
        except RedisError as error:
            logger.warning("The last heartbeat is left to expire: %s", error)

    def _keep_beating(self) -> None:
        self.beat()
        while not self._stopped.wait(BEAT_SECONDS):
            self.beat()
