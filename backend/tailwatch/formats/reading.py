"""From a file to its results."""

from typing import BinaryIO

from tailwatch.formats.model import FormatError, Imported


def read(file: BinaryIO, name: str, format: str | None = None) -> Imported:
    """`name` is only for messages."""
    raise FormatError(f"{name}: not a format that Tailwatch knows")
