import time
from typing import Any

from django.core.management.base import CommandError
from django.core.management.commands import migrate
from django.db import OperationalError, connection

# A pair of numbers, which cannot clash with the single ones that Terraform locks its state by.
LOCK = (0x7461696C, 1)
RETRY_SECONDS = 0.25


class Command(migrate.Command):
    help = "Bring the database up to date. Of several at once, one does so while the rest wait."

    def handle(self, *args: Any, **options: Any) -> None:
        if not connection.settings_dict["NAME"] and not connection.settings_dict["OPTIONS"]:
            raise CommandError("Set DATABASE_URL.")
        try:
            connection.ensure_connection()
        except OperationalError as error:
            raise CommandError(f"Cannot connect to DATABASE_URL: {error}") from None
        if not _ask("pg_try_advisory_lock"):
            self.stdout.write("Waiting for another process to finish migrating")
            self.stdout.flush()
            # A query that waited would deadlock with an index that is being built concurrently.
            while not _ask("pg_try_advisory_lock"):
                time.sleep(RETRY_SECONDS)
        try:
            super().handle(*args, **options)
        finally:
            if connection.connection and connection.is_usable():
                _ask("pg_advisory_unlock")


def _ask(function: str) -> bool:
    with connection.cursor() as cursor:
        cursor.execute(f"SELECT {function}(%s, %s)", LOCK)
        return bool(cursor.fetchone()[0])
