"""Celery on Redis. A message holds only a row's id, so losing one loses nothing."""

import logging
from functools import cache

from celery import Celery
from django.conf import settings
from kombu.exceptions import OperationalError
from redis import RedisError

logger = logging.getLogger(__name__)


@cache
def celery_app() -> Celery:
    app = Celery("tailwatch", broker=settings.REDIS_URL)
    app.conf.update(
        task_default_queue="default",
        task_ignore_result=True,
        task_publish_retry=False,
        # Together, these keep a busy worker from holding messages that an idle one could take.
        task_acks_late=True,
        worker_prefetch_multiplier=1,
        # The claim in the database decides whether a step may go on, even if Redis disconnects.
        worker_cancel_long_running_tasks_on_connection_loss=False,
        worker_enable_remote_control=False,
        worker_hijack_root_logger=False,
        # Otherwise Celery opens a database connection for each step. Django recycles them.
        CELERY_DB_REUSE_MAX=1000,
        broker_connection_retry_on_startup=True,
        broker_connection_max_retries=None,
        broker_transport_options={
            "socket_connect_timeout": 2,
            "socket_timeout": 10,
            "max_retries": 0,
        },
    )
    return app


def send(task: str, queue: str, row_id: object) -> None:
    try:
        celery_app().send_task(task, args=[str(row_id)], queue=queue)
    except (OperationalError, RedisError) as error:
        logger.warning("Could not enqueue %s %s; the scheduler will: %s", task, row_id, error)
