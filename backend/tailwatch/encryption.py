"""Secrets at rest, under a key that the database never sees."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cryptography.fernet import Fernet, InvalidToken, MultiFernet
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.db import models

PREFIX = "v1:"

if TYPE_CHECKING:
    _TextField = models.TextField[str, str]
    _AnyField = models.Field[Any, Any]
else:
    _TextField = _AnyField = models.TextField


def keys() -> str:
    """The first key encrypts. Older ones, after commas, still decrypt."""
    if not settings.SECRETS_FILE:
        return settings.ENCRYPTION_KEY
    # It is read at each use, so that running processes have a new key as soon as it is made.
    try:
        return str(json.loads(Path(settings.SECRETS_FILE).read_text())["encryption_key"])
    except (OSError, ValueError, KeyError) as error:
        message = f"{settings.SECRETS_FILE} is missing or damaged. It holds the encryption key"
        raise ImproperlyConfigured(message) from error


def cipher() -> MultiFernet:
    try:
        return MultiFernet([Fernet(key.strip()) for key in keys().split(",")])
    except ValueError as error:
        raise ImproperlyConfigured(f"TAILWATCH_ENCRYPTION_KEY: {error}") from error


class EncryptedTextField(_TextField):
    def get_prep_value(self, value: Any) -> str:
        return PREFIX + cipher().encrypt(str(value).encode()).decode()

    def from_db_value(self, value: str | None, *_: object) -> str:
        if value is None:  # An outer join found no row.
            return ""
        try:
            return cipher().decrypt(value.removeprefix(PREFIX)).decode()
        except InvalidToken:
            message = (
                "TAILWATCH_ENCRYPTION_KEY is not the key that the stored secrets are encrypted with"
            )
            raise ImproperlyConfigured(message) from None


class EncryptedJSONField(_AnyField):
    def get_prep_value(self, value: Any) -> str:
        return EncryptedTextField().get_prep_value(json.dumps(value))

    def from_db_value(self, value: str | None, *_: object) -> Any:
        return value and json.loads(EncryptedTextField().from_db_value(value))
