"""What a worker's process does around its steps: shares out threads, reports in, and tidies."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from functools import partial
from typing import Any

from celery import signals
from django.db import Error, InterfaceError, OperationalError, close_old_connections, connection

from tailwatch.apps.common.steps import HEARTBEAT, Claim, Row, Stepped, claimed
from tailwatch_workers.leases.cleanup import tidy
from tailwatch_workers.leases.worker_affinity import report_in, this_station
from tailwatch_workers.worker.endpoints import contact_of
from tailwatch_workers.worker.log_context import traced
from tailwatch_workers.worker.thread_sharing import Lanes

OFFER_TO_OTHERS_AFTER = timedelta(seconds=2)

logger = logging.getLogger(__name__)
_lanes = Lanes()


def serve(model: type[Row], step: Callable[[Claim[Row]], None], row_id: str, queue: str) -> None:
    # A station's own queue is part of the one that it is named after.
    lane = queue.partition(".")[0]
    close_old_connections()
    with _logging_crashes(model, row_id):
        contact = contact_of(model, row_id)
        if not _lanes.run(lane, (model, row_id), partial(_do, model, step, row_id), contact):
            model.announce_again_in(row_id, OFFER_TO_OTHERS_AFTER)


def _do(model: type[Row], step: Callable[[Claim[Row]], None], row_id: str) -> None:
    close_old_connections()
    crashes = partial(_logging_crashes, model, row_id)
    # Within the trace, a crash's record names the run. But tracing needs the database too.
    with crashes(), traced(model, row_id), crashes(), claimed(model, row_id) as claim:
        if claim:
            step(claim)


@contextmanager
def _logging_crashes(model: type[Stepped], row_id: str) -> Iterator[None]:
    try:
        yield
    except (OperationalError, InterfaceError) as error:
        logger.warning("The database cut short a step of %s %s: %s", model.__name__, row_id, error)
    except Exception:
        logger.exception("A step of %s %s crashed", model.__name__, row_id)


def _set_up(instance: Any, **_: object) -> None:
    queues = instance.app.amqp.queues
    _lanes.lay_out(instance.concurrency, queues.consume_from)
    chores: list[Callable[[], object]] = [tidy]
    if "measure" in queues.consume_from:
        queues.select_add(this_station().queue)
        chores.append(report_in)
    for chore in chores:
        threading.Thread(target=_repeat, args=(chore,), daemon=True).start()


def _wind_down(**_: object) -> None:
    _lanes.drop_waiting()


def _repeat(chore: Callable[[], object]) -> None:
    while True:
        try:
            chore()
        except Error as error:
            logger.warning("The database is out of reach: %s", error)
            connection.close()
        except Exception:
            logger.exception("%s failed, and will be tried again", chore.__name__)
        time.sleep(HEARTBEAT.total_seconds())


signals.celeryd_after_setup.connect(_set_up)
signals.worker_shutting_down.connect(_wind_down)
