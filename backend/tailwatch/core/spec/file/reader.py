"""From a file's bytes to a checked spec, or to errors that point at the line."""

from pathlib import Path

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from tailwatch.core.spec.file.document import (
    MAX_BYTES,
    Document,
    KeyPath,
    SpecError,
    read_document,
    read_text,
)
from tailwatch.core.spec.model import Spec
from tailwatch.core.units import format_duration

SPEC_NAMES = ("tailwatch.yml", "tailwatch.yaml")
MAX_ERRORS_SHOWN = 10

_PLAIN_WORDS = {
    "missing": "is required",
    "model_type": "must be a mapping of keys to values",
    "dict_type": "must be a mapping of keys to values",
    "list_type": "must be a list",
    "string_type": "must be text",
    "too_short": "must not be empty",
    "int_from_float": "must be a whole number",
    "bool_parsing": "must be true or false",
}
_BOUNDS = {"ge": "at least", "gt": "more than", "le": "at most", "lt": "less than"}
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


def parse_spec(content: bytes, name: str = SPEC_NAMES[0]) -> Spec:
    document = read_document(content, name)
    if not isinstance(document.value, dict):
        raise document.error(1, "expected a mapping with the keys target and scenarios")
    # Keys that only hold anchors, as in Compose (x-) and GitLab CI (.).
    keys = {key: item for key, item in document.value.items() if not key.startswith(("x-", "."))}
    try:
        return Spec.model_validate(keys)
    except ValidationError as error:
        lines = [_describe(detail, document) for detail in error.errors()[:MAX_ERRORS_SHOWN]]
        raise SpecError("\n".join(lines)) from None


def read_spec_file(path: Path) -> Spec:
    return parse_spec(_read(path), str(path))


def read_spec_text(path: Path) -> str:
    """A file's text, once it is known to be a valid spec."""
    content = _read(path)
    parse_spec(content, str(path))
    return read_text(content, str(path))


def _read(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(MAX_BYTES + 1)
    except OSError as error:
        raise SpecError(f"{path}: {error.strerror}") from error


def _describe(detail: ErrorDetails, document: Document) -> str:
    wanted: KeyPath = tuple(part for part in detail["loc"] if part != "[key]")
    wanted += detail.get("ctx", {}).get("at", ())
    # A shorthand adds levels to the model that the file lacks.
    written: KeyPath = ()
    for part in wanted:
        if (*written, part) in document.lines:
            written = (*written, part)
    shown = wanted if detail["type"] == "missing" else written
    key = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in shown)
    return str(document.error(document.lines[written], f"{key[1:]}: {_reason(detail)}"))


def _reason(detail: ErrorDetails) -> str:
    for name, words in _BOUNDS.items():
        if (bound := detail.get("ctx", {}).get(name)) is not None:
            is_duration = detail["loc"][-1] in _DURATION_KEYS
            return f"must be {words} {format_duration(bound) if is_duration else f'{bound:,.0f}'}"
    message = detail["msg"].removeprefix("Value error, ").replace("Input should", "must")
    return _PLAIN_WORDS.get(detail["type"], message)
