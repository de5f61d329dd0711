"""Durations, percentages, counts and sizes, read as people type them.

The reader hands over every scalar as text. A number is therefore a value that was parsed
before and stored, already in base units.
"""

import re
from collections.abc import Callable
from decimal import Decimal
from typing import Annotated

from pydantic import BeforeValidator

MICROSECOND = 1_000
MILLISECOND = 1_000_000
SECOND = 1_000_000_000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE

_NUMBER = r"(?:[1-9]\d{0,2}(?:[,_ ]\d{3}){1,5}|\d{1,18})(?:\.\d{1,18})?|\.\d{1,18}"
_TERM = re.compile(rf"({_NUMBER}) ?([^\d .,_]*) ?")

_TIME_UNITS = {
    name: size
    for names, size in [
        ("ns", 1),
        ("us \u00b5s \u03bcs", MICROSECOND),
        ("ms msec", MILLISECOND),
        ("s sec secs second seconds", SECOND),
        ("m min mins minute minutes", MINUTE),
        ("h hr hour hours", HOUR),
    ]
    for name in names.split()
}
_COUNT_UNITS = {"": 1, "k": 10**3, "m": 10**6}
_SIZE_UNITS = {"": 1, "b": 1} | {
    prefix + suffix: base**power
    for power, prefix in enumerate("kmg", start=1)
    for suffix, base in [("", 1000), ("b", 1000), ("ib", 1024)]
}


def _terms(text: str, units: dict[str, int]) -> list[Decimal]:
    """Each number in `text` times its unit, or nothing if any part is not understood."""
    rest, terms = " ".join(text.lower().split()), []
    while rest:
        match = _TERM.match(rest)
        if not match or match[2] not in units:
            return []
        terms.append(Decimal(re.sub(r"[,_ ]", "", match[1])) * units[match[2]])
        rest = rest[match.end() :]
    return terms


def _single(text: str, units: dict[str, int], expected: str) -> Decimal:
    terms = _terms(text, units)
    if len(terms) != 1:
        raise ValueError(f"{text!r} is not {expected}")
    return terms[0]


def parse_duration(text: str) -> int:
    """Nanoseconds in `200ms`, `10 s` or `1m30s`. Only zero needs no unit."""
    if text.strip() == "0":
        return 0
    terms = _terms(text, _TIME_UNITS)
    if not terms:
        raise ValueError(f"{text!r} is not a duration with a unit, such as 200ms, 10s or 1m30s")
    return int(sum(terms))


def parse_percent(text: str) -> float:
    """The fraction in `3%`. A bare 3 or 0.03 could mean either, so it is refused."""
    if text.strip() == "0":
        return 0.0
    return float(_single(text, {"%": 1}, "a percentage, such as 3% or 0.5%") / 100)


def parse_number(text: str) -> float:
    return float(_single(text, _COUNT_UNITS, "a number, such as 2000 or 15k"))


def parse_size(text: str) -> int:
    return int(_single(text, _SIZE_UNITS, "a size, such as 512, 10KB or 64MiB"))


def _from_text(parse: Callable[[str], object]) -> BeforeValidator:
    return BeforeValidator(lambda value: parse(value) if isinstance(value, str) else value)


Duration = Annotated[int, _from_text(parse_duration)]
Percent = Annotated[float, _from_text(parse_percent)]
Number = Annotated[float, _from_text(parse_number)]
Count = Annotated[int, _from_text(parse_number)]
Size = Annotated[int, _from_text(parse_size)]
