"""What every mapping in a spec has in common."""

import re
from collections.abc import Collection
from difflib import SequenceMatcher
from typing import Annotated, Any, ClassVar

from pydantic import AfterValidator, BaseModel, ConfigDict, model_validator
from pydantic_core import PydanticCustomError

from tailwatch.core.units import format_duration
from tailwatch.core.validation import Detail, reason

_DURATION_KEYS = {
    "warmup",
    "duration",
    "min_duration",
    "budget",
    "timeout",
    "ready_timeout",
    "delay",
    "soak",
    "pause",
    "wait",
}


class Section(BaseModel):
    """A mapping whose unknown keys are errors and whose empty keys take their defaults."""

    model_config = ConfigDict(frozen=True)

    shorthand: ClassVar[str | None] = None
    """The key that is meant when a plain value is written in place of the mapping."""

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, value: Any) -> Any:
        if not isinstance(value, dict):
            return {cls.shorthand: value} if cls.shorthand else value
        for key in value:
            if key not in cls.model_fields:
                raise unknown_key(key, cls.model_fields)
        return {key: item for key, item in value.items() if item is not None}


def unknown_key(key: str, known: Collection[str], prefix: str = "") -> PydanticCustomError:
    typed = key.removeprefix(prefix)[:40].lower()
    nearest = prefix + max(known, key=lambda each: SequenceMatcher(None, typed, each).ratio())
    return PydanticCustomError(
        "unknown_key",
        "unknown key; did you mean '{nearest}'? The keys here are: {valid}",
        {"nearest": nearest, "valid": ", ".join(known), "at": (key,)},
    )


def error_at(*path: str | int, message: str, kind: str = "conflict") -> PydanticCustomError:
    """An error that points at one key's line, for a validator that checks a whole section."""
    return PydanticCustomError(kind, "{message}", {"message": message, "at": path})


def plain_reason(detail: Detail) -> str:
    """Durations are held in nanoseconds, so a bound on one is shown with a unit."""
    is_duration = detail["loc"] and detail["loc"][-1] in _DURATION_KEYS
    return reason(detail, format_duration) if is_duration else reason(detail)


def as_list(value: object) -> object:
    return value if isinstance(value, list) else [value]


def matching(pattern: str, expected: str) -> AfterValidator:
    """Require a full match, and say in words what was expected."""
    compiled = re.compile(pattern)

    def check(text: str) -> str:
        if not compiled.fullmatch(text):
            raise ValueError(f"{text!r} is not {expected}")
        return text

    return AfterValidator(check)


# These names become part of the names of environment variables.
ShortName = Annotated[str, matching(r"[a-z][a-z0-9_]{0,31}", "a name of a-z, 0-9 and _")]
HttpToken = Annotated[str, matching(r"[\w!#$%&'*+.^`|~-]+", "a valid HTTP name")]
HeaderValue = Annotated[str, matching(r"[^\x00-\x08\x0a-\x1f\x7f]*", "one line of text")]
