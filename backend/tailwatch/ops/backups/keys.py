"""Telling whether an encryption key is the one that a backup's secrets are under."""

from collections.abc import Iterable

from cryptography.fernet import Fernet, InvalidToken

from tailwatch.ops.backups.archive import BackupError


def checks_for(keys: str, tokens: Iterable[str]) -> tuple[list[str], int]:
    """A check for each key that is in use, and the number of tokens that are under none of them."""
    ciphers, used, unreadable = _ciphers(keys), set[Fernet](), 0
    for token in tokens:
        if cipher := _opening(ciphers, token):
            used.add(cipher)
        else:
            unreadable += 1
    return [each.encrypt(b"").decode() for each in ciphers if each in used], unreadable


def passes(keys: str, checks: Iterable[str]) -> bool:
    ciphers = _ciphers(keys)
    return all(_opening(ciphers, check) for check in checks)


def _ciphers(keys: str) -> list[Fernet]:
    try:
        return [Fernet(key.strip()) for key in keys.split(",") if keys]
    except ValueError:
        raise BackupError("TAILWATCH_ENCRYPTION_KEY must hold 32 bytes in base64.") from None


def _opening(ciphers: list[Fernet], token: str) -> Fernet | None:
    for cipher in ciphers:
        try:
            cipher.decrypt(token)
        except (InvalidToken, ValueError):
            continue
        return cipher
    return None
