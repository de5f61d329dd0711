"""Finds a body that is written as YAML text but is probably meant as bytes."""

import re

import yaml

ADVICE = (
    "is ambiguous: YAML holds text, so a byte such as \\xc8 would be sent as two bytes of UTF-8. "
    "For bytes, use body_base64 or body_file. For text, write the character itself"
)
BINARY_ADVICE = "has the tag !!binary, which is not read. For bytes, use body_base64 or body_file"

_BINARY_TAG = "tag:yaml.org,2002:binary"
_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]")
_HIGH = re.compile(r"[\x80-\xff]")
# The first alternative skips an escaped backslash.
_HIGH_ESCAPES = re.compile(r"\\\\|((?:\\x[89a-fA-F][0-9a-fA-F])+)")
# YAML libraries write café as "caf\xE9": in capitals, and seldom over two such letters in a row.
_AS_LIBRARIES_WRITE_TEXT = re.compile(r"\\x[AB][0-9A-F]|(\\x[C-F][0-9A-F]){1,2}")


def why_ambiguous(node: yaml.ScalarNode) -> str | None:
    if node.tag == _BINARY_TAG:
        return BINARY_ADVICE
    if node.style != '"' or not _HIGH.search(node.value):
        return None
    if _CONTROL.search(node.value):
        return ADVICE
    source = (node.start_mark.buffer or "")[node.start_mark.pointer : node.end_mark.pointer]
    runs = [run for run in _HIGH_ESCAPES.findall(source) if run]
    has_words = re.search(r"[A-Za-z]", node.value)
    is_text = all(has_words and _AS_LIBRARIES_WRITE_TEXT.fullmatch(run) for run in runs)
    return None if is_text else ADVICE
