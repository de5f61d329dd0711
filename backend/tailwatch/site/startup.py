"""Starts Django for a server process, refusing to go on with settings missing."""

import os

import django

REQUIRED = ("DATABASE_URL", "REDIS_URL", "TAILWATCH_SECRET_KEY", "TAILWATCH_ENCRYPTION_KEY")


def start_django() -> None:
    if missing := [name for name in REQUIRED if not os.environ.get(name)]:
        raise SystemExit(f"Set {', '.join(missing)}, or start Tailwatch with `tailwatch up`.")
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "tailwatch.site.settings")
    django.setup()
