"""Live figures on their way from the workers to `/metrics`. They pass through Redis, and expire."""

import logging
from collections.abc import Iterator
from typing import cast

from prometheus_client.core import GaugeMetricFamily
from pydantic import BaseModel
from redis import RedisError

from tailwatch.adapters.redis_client import redis_client, redis_time
from tailwatch.apps.fleets.models import Lease
from tailwatch.apps.runs.models import Run
from tailwatch.core.quantities import SECOND
from tailwatch.core.results.live import LiveFigures
from tailwatch.core.results.rounds import Side
from tailwatch.ops.monitoring.gauges import gauge

KEPT_SECONDS = 15
MAX_KEPT = 2000
_KEY = "tailwatch:live:1"
_LABELS = "project fleet slot scenario side"
_GAUGES = {
    "replies_per_second": (
        "replies_per_second",
        1,
        "Responses, or handshakes if no requests are sent",
    ),
    "errors_per_second": ("errors_per_second", 1, "Requests or handshakes that did not succeed"),
    "p50_ns": ("p50_seconds", SECOND, "Median latency"),
    "p99_ns": ("p99_seconds", SECOND, "p99 latency"),
    "cpu_cores": ("target_cpu_cores", 1, "The target's use of CPU"),
    "rss_bytes": ("target_resident_bytes", 1, "The target's resident memory"),
}

logger = logging.getLogger(__name__)


class _Entry(BaseModel):
    labels: tuple[str, ...]
    run_id: int
    figures: LiveFigures


class Publisher:
    """It asks the database nothing once it is made, so any thread may call it."""

    def __init__(self, run: Run, lease: Lease) -> None:
        self._run_id, self._from_fork = run.id, run.from_fork
        self._place = (run.project.name, lease.fleet.name, str(lease.slot))
        self._redis_is_up = True

    def __call__(self, scenario: str, side: Side, figures: LiveFigures) -> None:
        """After one failure it stops, so that no later trial waits for Redis."""
        if not self._redis_is_up:
            return
        # A fork's spec must not be able to create labels.
        labels = (*self._place, "(fork)" if self._from_fork else scenario, side)
        entry = _Entry(labels=labels, run_id=self._run_id, figures=figures)
        try:
            now = redis_time()
            with redis_client().pipeline() as commands:
                commands.zadd(_KEY, {entry.model_dump_json(): now})
                commands.zremrangebyscore(_KEY, "-inf", now - KEPT_SECONDS)
                commands.zremrangebyrank(_KEY, 0, -MAX_KEPT - 1)
                commands.execute()
        except RedisError as error:
            logger.warning("Redis does not take the figures of run %s: %s", self._run_id, error)
            self._redis_is_up = False


def live_gauges() -> Iterator[GaugeMetricFamily]:
    stored = redis_client().zrangebyscore(_KEY, redis_time() - KEPT_SECONDS, "inf")
    entries = map(_Entry.model_validate_json, cast(list[bytes], stored))
    newest = {entry.labels: entry for entry in entries}
    run_ids = {labels: entry.run_id for labels, entry in newest.items()}
    yield gauge("live_run", "The id of the figures' run", _LABELS, run_ids)
    for field, (name, scale, description) in _GAUGES.items():
        values = {labels: getattr(entry.figures, field) for labels, entry in newest.items()}
        scaled = {labels: value / scale for labels, value in values.items() if value is not None}
        yield gauge(f"live_{name}", description, _LABELS, scaled)
