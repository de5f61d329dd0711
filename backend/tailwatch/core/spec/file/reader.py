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
from tailwatch.core.spec.section import plain_reason

SPEC_NAMES = ("tailwatch.yml", "tailwatch.yaml")
MAX_ERRORS_SHOWN = 10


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
    """Read a spec file's text, after checking that it is a valid spec."""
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
    return str(document.error(document.lines[written], f"{key[1:]}: {plain_reason(detail)}"))
