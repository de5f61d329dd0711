"""Pydantic's validation errors in plain words. They never repeat a value, which may be a secret."""

import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

Detail = Mapping[str, Any]
"""One item of `ValidationError.errors()`."""

MAX_KEY_CHARS = 60

# By the error's type, or else by the type's first word. The names in braces come from its context.
_REASONS = {
    "missing": "is required",
    "extra_forbidden": "is not a known key",
    "literal_error": "must be {expected}",
    "enum": "must be {expected}",
    "too_short": "must have at least {min_length:,} items",
    "too_long": "must have at most {max_length:,} items",
    "string_too_short": "must be at least {min_length:,} characters long",
    "string_too_long": "must be at most {max_length:,} characters long",
    "string_pattern_mismatch": "must match the pattern {pattern}",
    "string_unicode": "holds a character that is not text",
    "finite_number": "must be a finite number",
    "json_invalid": "is not valid JSON",
    "recursion_loop": "is nested too deeply",
    "bool": "must be true or false",
    "int": "must be a whole number",
    "float": "must be a number",
    "uuid": "must be a UUID",
    "path": "must be a path",
    **dict.fromkeys(("string", "bytes"), "must be text"),
    **dict.fromkeys(("list", "tuple", "set", "frozen"), "must be a list"),
    **dict.fromkeys(("dict", "model", "dataclass"), "must be a mapping of keys to values"),
    **dict.fromkeys(("date", "datetime", "timezone"), "must be a time such as 2026-01-31T12:00Z"),
}
_BOUNDS = {"ge": "at least", "gt": "more than", "le": "at most", "lt": "less than"}
# Pydantic adds these to a path to say which member of a union it tried. They are not keys.
_TYPE_LABEL = re.compile(r"(literal|function-\w+|list|dict|tuple)?\[.*\]|constrained-\w+|int|float")


def explain(details: Iterable[Detail]) -> str:
    """Every problem with its place, as in "item 2 of emails: must be text; name: is required"."""
    problems = {place(each["loc"]): reason(each) for each in details}
    return "; ".join(f"{where}: {why}" if where else why for where, why in problems.items())


def place(path: Iterable[str | int]) -> str:
    """The path ("hosts", 0, "port") reads "port in item 1 of hosts"."""
    outer = ""
    keys: list[str] = []
    for part in path:
        if isinstance(part, int):
            outer, keys = " of ".join(filter(None, [f"item {part + 1}", _inside(keys, outer)])), []
        elif not _TYPE_LABEL.fullmatch(part):
            keys.append(part[:MAX_KEY_CHARS])
    return _inside(keys, outer)


def _inside(keys: list[str], outer: str) -> str:
    return " in ".join(filter(None, [".".join(keys), outer]))


def reason(detail: Detail, format_bound: Callable[[float], str] = "{:,.15g}".format) -> str:
    """What the value should have been, such as "must be a list"."""
    kind, context = detail["type"], detail.get("ctx", {})
    for name, words in _BOUNDS.items():
        if name in context:
            unit = " s" if place(detail["loc"]).endswith("_seconds") else ""
            return f"must be {words} {format_bound(context[name])}{unit}"
    if kind.endswith("too_short") and context["min_length"] == 1:
        return "must not be empty"
    if template := _REASONS.get(kind) or _REASONS.get(kind.partition("_")[0]):
        return template.format(**context)
    # What is left comes from our own validators, which are in plain words already.
    return str(detail["msg"]).removeprefix("Value error, ")
