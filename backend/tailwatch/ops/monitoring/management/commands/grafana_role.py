from django.conf import settings
from django.core.management.base import BaseCommand, CommandError
from django.db import ProgrammingError
from psycopg.errors import InsufficientPrivilege, InvalidSchemaName

from tailwatch.core.errors import TailwatchError
from tailwatch.ops.monitoring.role import ROLE, create_or_update_role


class Command(BaseCommand):
    help = f"Create or update {ROLE}, the database role that can read only the reporting views."
    requires_system_checks = ()

    def handle(self, *args: object, **options: object) -> None:
        password = settings.GRAFANA_DATABASE_PASSWORD
        if not password:
            raise CommandError(f"Set TAILWATCH_GRAFANA_DATABASE_PASSWORD, the password of {ROLE}.")
        try:
            create_or_update_role(password)
        except TailwatchError as error:
            raise CommandError(error) from error
        except ProgrammingError as error:
            if isinstance(error.__cause__, InvalidSchemaName):
                raise CommandError("The views do not exist yet. Run `migrate` first.") from error
            if isinstance(error.__cause__, InsufficientPrivilege):
                advice = f"The user of DATABASE_URL needs CREATEROLE, and to administer {ROLE}"
                raise CommandError(f"{advice}: {error}") from error
            raise
        self.stdout.write(f"{ROLE} can read the views of the schema reporting.")
