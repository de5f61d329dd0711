"""A Celery worker's heartbeat, from when it takes tasks until its last one has ended."""

from typing import Any

from celery import signals

from tailwatch.adapters.heartbeats import Heart


def beat_while_working() -> None:
    signals.worker_ready.connect(_start)


def _start(sender: Any, **_: object) -> None:
    heart = Heart("worker", sender.hostname, (queue.name for queue in sender.task_consumer.queues))
    heart.start()
    signals.worker_shutdown.connect(lambda **_: heart.stop(), weak=False)
