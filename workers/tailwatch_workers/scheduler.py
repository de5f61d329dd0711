"""Announces whatever the rows say is due. It holds no state, so two of them do no harm."""

import logging
import time

from django.apps import apps
from django.db import Error, connection

from tailwatch.adapters.heartbeats import HeartbeatSender
from tailwatch.adapters.startup import start_django

TICK_SECONDS = 1
# A worker that froze in a transaction keeps its locks, and must hold up only its own work.
LOCK_TIMEOUT = "5s"

logger = logging.getLogger(__name__)


def tick() -> None:
    # Models can be imported only once Django has started.
    from tailwatch.apps.alerts.stuck_leases import alert_of_stuck_leases
    from tailwatch.apps.common.steps import Stepped
    from tailwatch.apps.runs.admission import admit_runs

    with connection.cursor() as cursor:
        cursor.execute("SELECT set_config('lock_timeout', %s, false)", [LOCK_TIMEOUT])
    for model in apps.get_models():
        if issubclass(model, Stepped):
            model.announce_due()
    admit_runs()
    alert_of_stuck_leases()


def main() -> None:
    start_django()
    heartbeat = HeartbeatSender("scheduler")
    while True:
        heartbeat.beat()
        try:
            tick()
        except Error as error:
            logger.warning("The database is out of reach: %s", error)
            connection.close()
        time.sleep(TICK_SECONDS)


if __name__ == "__main__":
    main()
