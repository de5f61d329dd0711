"""Recognising a full disk, which every program reports in its own way."""

import errno
import os
from pathlib import Path

_FULL = (errno.ENOSPC, errno.EDQUOT)
# PostgreSQL's code for it.
_DISK_FULL = "53100"


def is_full(error: BaseException) -> bool:
    """Whether this error, or one that it was raised from, says so by its code."""
    if isinstance(error, OSError) and error.errno in _FULL:
        return True
    if getattr(error, "sqlstate", None) == _DISK_FULL:
        return True
    return error.__cause__ is not None and is_full(error.__cause__)


def has_no_room(folder: Path) -> bool:
    """For a program that fails without saying why."""
    try:
        disk = os.statvfs(folder)
    except OSError:
        return False
    return disk.f_blocks > 0 and disk.f_bavail == 0


def says_full(output: str) -> bool:
    """Whether a program's output holds the C library's words for it."""
    return any(os.strerror(code).lower() in output.lower() for code in _FULL)
