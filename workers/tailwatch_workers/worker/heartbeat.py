"""A Celery worker's heartbeat, from when it takes tasks until its last one has ended."""

from typing import Any

from celery import signals

from tailwatch.adapters.heartbeats import HeartbeatSender


def beat_while_working() -> None:
    signals.worker_ready.connect(_start)


def _start(sender: Any, **_: object) -> None:
    heartbeat = HeartbeatSender(
        "worker", sender.hostname, (queue.name for queue in sender.task_consumer.queues)
    )
    heartbeat.start()
    signals.worker_shutdown.connect(lambda **_: heartbeat.stop(), weak=False)
