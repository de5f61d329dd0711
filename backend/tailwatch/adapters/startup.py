"""Starts Django for a server process, refusing to go on with settings missing or bad."""

import logging
import os
import warnings

import django

from tailwatch.adapters.environment import REQUIRED, SettingsError
from tailwatch.core.gc_tuning import tune_garbage_collector


def use_settings() -> None:
    tune_garbage_collector()
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "tailwatch.site.settings")


def missing_settings() -> list[str]:
    return [name for name in REQUIRED if not os.environ.get(name)]


def start_django() -> None:
    if missing := missing_settings():
        raise SystemExit(f"Set {', '.join(missing)}, or start Tailwatch with `tailwatch up`.")
    use_settings()
    try:
        django.setup()
    except SettingsError as error:
        raise SystemExit(str(error)) from None
    logging.captureWarnings(True)
    # asyncssh names DSA's types as it is imported. No key of ours is one.
    warnings.filterwarnings("ignore", "DSA is deprecated", module="asyncssh")
