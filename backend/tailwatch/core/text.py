"""The one place where a file that a user saved becomes text."""

from json import detect_encoding as encoding_of

__all__ = ["decode", "encoding_of"]


def decode(content: bytes, errors: str = "strict") -> str:
    """Reads UTF-8, UTF-16 and UTF-32, with or without a byte order mark."""
    return content.decode(encoding_of(content), errors)
