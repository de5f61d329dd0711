"""Announces whatever the rows say is due. It holds no state, so two of them do no harm."""

import logging
import time

from django.apps import apps
from django.db import DatabaseError, connection

from tailwatch.site.startup import start_django

TICK_SECONDS = 1

logger = logging.getLogger(__name__)


def sweep() -> None:
    # Models can be imported only once Django has started.
    from tailwatch.runs.admission import admit_runs
    from tailwatch.steps import Stepped

    admit_runs()
    for model in apps.get_models():
        if issubclass(model, Stepped):
            model.announce_due()


def main() -> None:
    start_django()
    while True:
        try:
            sweep()
        except DatabaseError as error:
            logger.warning("The database is out of reach: %s", error)
            connection.close()
        time.sleep(TICK_SECONDS)


if __name__ == "__main__":
    main()
