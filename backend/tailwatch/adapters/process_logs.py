"""The processes' logs, as text or as JSON. A line names the work that it is about."""

import json
import logging
import re
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import UTC, datetime
from typing import Any

Fields = dict[str, str | int]

_fields: ContextVar[Fields] = ContextVar("log_fields")
_ON_ERROR = "_log_fields"
# Django logs the path of a failed request, and a sign-in link's path is a secret.
_LOGIN_LINK = re.compile(r"(?<=/login/link/)[\w-]+")


def configuration(form: str, level: str) -> dict[str, Any]:
    ours = {"level": level.upper()}
    return {
        "version": 1,
        "disable_existing_loggers": False,
        "formatters": {"line": {"()": JsonFormatter if form == "json" else TextFormatter}},
        "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "line"}},
        "root": {"handlers": ["stderr"], "level": "WARNING"},
        # httpx logs each address that it calls, and a Slack webhook's is a secret.
        "loggers": {"httpx": {"level": "WARNING"}, "tailwatch": ours, "tailwatch_workers": ours},
    }


@contextmanager
def log_context(**fields: str | int) -> Iterator[None]:
    """Adds fields to what this thread logs meanwhile, and to the report of an error it raises."""
    token = _fields.set(_fields.get({}) | fields)
    try:
        yield
    except Exception as error:
        vars(error).setdefault(_ON_ERROR, _fields.get())
        raise
    finally:
        _fields.reset(token)


def _fields_of(record: logging.LogRecord) -> Fields:
    route = getattr(getattr(record, "request", None), "resolver_match", None)
    ids = {
        name: int(value) if re.fullmatch(r"[0-9]{1,18}", str(value)) else str(value)
        for name, value in (route.kwargs if route else {}).items()
        if name.endswith("_id")
    }
    of_error: Fields = getattr(record.exc_info and record.exc_info[1], _ON_ERROR, {})
    return ids | _fields.get({}) | of_error


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        line = {
            "time": time.replace("+00:00", "Z"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
            "host": socket.gethostname(),
            "pid": record.process,
            **_fields_of(record),
        }
        if record.exc_info:
            line["exception"] = self.formatException(record.exc_info)
        return _LOGIN_LINK.sub("***", json.dumps(line))


class TextFormatter(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        fields = "".join(f" {name}={value}" for name, value in _fields_of(record).items())
        head = f"{self.formatTime(record)} {record.levelname} {record.name}{fields}"
        return _LOGIN_LINK.sub("***", f"{head}: {record.message}")
