"""Checks of the settings. The first starts Django, which all others need."""

import os
from difflib import get_close_matches
from importlib import import_module
from urllib.parse import urlsplit

import django
from django.conf import settings
from django.core.checks.security.base import check_secret_key

from tailwatch.adapters.environment import READ_ELSEWHERE, SettingsError
from tailwatch.adapters.startup import missing_settings, use_settings
from tailwatch.ops.doctor.outcomes import Outcomes, ok, problem, warning

_LOOPBACK = ("localhost", "127.0.0.1", "::1")
# Compose's own, and the secrets that a command passes to a target.
_OPEN_PREFIXES = ("TAILWATCH_COMPOSE_", "TAILWATCH_SECRETS_")
_SEE_TABLE = "docs/reference/settings.md lists every setting."


def check_settings() -> Outcomes:
    use_settings()
    if missing := missing_settings():
        yield problem(f"Not set: {', '.join(missing)}.", f"Set them. {_SEE_TABLE}")
    try:
        known = [*import_module("tailwatch.site.settings").ENVIRONMENT.defaults, *READ_ELSEWHERE]
    except SettingsError as error:
        yield from (problem(each, f"Correct it. {_SEE_TABLE}") for each in error.problems)
        return
    for name in sorted(os.environ.keys() - known):
        if name.startswith("TAILWATCH_") and not name.startswith(_OPEN_PREFIXES):
            yield warning(f"{name} is not a setting.", _correction(name, known))
    if not missing:
        django.setup()
        yield ok("Every setting is valid.")


def _correction(name: str, known: list[str]) -> str:
    by_stem = {each.removeprefix("TAILWATCH_"): each for each in known}
    close = get_close_matches(name.removeprefix("TAILWATCH_"), by_stem, 1, cutoff=0.75)
    return f"Rename it to {by_stem[close[0]]}." if close else f"Remove it. {_SEE_TABLE}"


def check_security() -> Outcomes:
    address = urlsplit(settings.BASE_URL)
    if address.scheme == "https" and not settings.ALLAUTH_TRUSTED_PROXY_COUNT:
        yield warning(
            "All users seem to have the proxy's address, so 20 wrong passwords lock them all out.",
            "Set TAILWATCH_TRUSTED_PROXIES to the number of proxies in front.",
        )
    if address.scheme == "http" and address.hostname not in _LOOPBACK:
        yield warning(
            f"Passwords and tokens reach {address.hostname} unencrypted.",
            "Put a proxy with a certificate in front, and start TAILWATCH_BASE_URL with https.",
        )
    if check_secret_key(None):
        yield warning(
            "TAILWATCH_SECRET_KEY is short or predictable.",
            "Replace it with the output of `openssl rand -hex 32`. That signs everyone out.",
        )
    yield ok("The secret key is strong, and the address is HTTPS or loopback.")
