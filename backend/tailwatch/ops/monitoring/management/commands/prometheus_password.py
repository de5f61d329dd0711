from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.management.base import BaseCommand, CommandError, CommandParser

from tailwatch.ops.monitoring.prometheus import USER, web_config


class Command(BaseCommand):
    help = "Write the web.yml with which Prometheus asks for TAILWATCH_METRICS_TOKEN as a password."
    requires_system_checks = ()

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("folder", type=Path)

    def handle(self, *args: object, **options: Any) -> None:
        if not settings.METRICS_TOKEN:
            raise CommandError("Set TAILWATCH_METRICS_TOKEN, which is to be the password.")
        path: Path = options["folder"] / "web.yml"
        # A running Prometheus reads the file at each request, and half of one would admit anyone.
        partial = path.with_suffix(".partial")
        try:
            partial.write_text(web_config(settings.METRICS_TOKEN))
            # Prometheus runs as another user, and the file holds only a hash.
            partial.chmod(0o644)
            partial.replace(path)
        except OSError as error:
            raise CommandError(f"Cannot write {path}: {error.strerror}.") from error
        self.stdout.write(f"With --web.config.file={path}, Prometheus admits only {USER}.")
