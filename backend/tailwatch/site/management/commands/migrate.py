import time
from itertools import count
from typing import Any

from django.core.management.base import CommandError
from django.core.management.commands import migrate
from django.db import OperationalError, connection

from tailwatch.adapters.database_locks import MIGRATION_LOCK, RETRY_SECONDS, try_lock


class Command(migrate.Command):
    help = "Bring the database up to date. Of several at once, one does so while the rest wait."

    def handle(self, *args: Any, **options: Any) -> None:
        if not connection.settings_dict["NAME"] and not connection.settings_dict["OPTIONS"]:
            raise CommandError("Set DATABASE_URL.")
        try:
            connection.ensure_connection()
        except OperationalError as error:
            raise CommandError(f"Cannot connect to DATABASE_URL: {error}") from None
        for attempt in count():
            with try_lock(MIGRATION_LOCK) as granted:
                if granted:
                    super().handle(*args, **options)
                    return
            if attempt == 0:
                self.stdout.write("Waiting for another process to finish migrating")
                self.stdout.flush()
            # A query that waited would deadlock with an index that is being built concurrently.
            time.sleep(RETRY_SECONDS)
