"""pprof's profile.proto, gzipped or not. Only the fields that make up stacks are decoded."""

import math
import zlib
from collections import defaultdict
from collections.abc import Iterator

from tailwatch.core.formats.stacks import (
    MAX_PROFILE_BYTES,
    ProfileError,
    Samples,
    added_up,
    function_name,
)
from tailwatch.core.results.profiles import Stack
from tailwatch.core.units import Unit

_GZIP = b"\x1f\x8b"
_VARINT, _LENGTH_PREFIXED, _FIXED_SIZES = 0, 2, {1: 8, 5: 4}
# The numbers of Profile's fields.
_SAMPLE_TYPE, _SAMPLE, _LOCATION, _FUNCTION, _STRING, _DEFAULT_SAMPLE_TYPE = 1, 2, 4, 5, 6, 14
_NS_IN = {"nanoseconds": 1, "microseconds": 10**3, "milliseconds": 10**6, "seconds": 10**9}
_OF_THE_CPU = ("cpu", "samples")


class _Message:
    def __init__(self, content: bytes) -> None:
        self._numbers: dict[int, list[int]] = defaultdict(list)
        self.parts: dict[int, list[bytes]] = defaultdict(list)
        at = 0
        while at < len(content):
            key, at = _varint(content, at)
            field, kind = key >> 3, key & 7
            if kind == _VARINT:
                value, at = _varint(content, at)
                self._numbers[field].append(value)
            elif kind == _LENGTH_PREFIXED:
                length, at = _varint(content, at)
                self.parts[field].append(content[at : at + length])
                at += length
            else:
                at += _FIXED_SIZES[kind]
        if at > len(content):
            raise IndexError

    def number(self, field: int) -> int:
        return (self._numbers[field] or [0])[-1]

    def numbers(self, field: int) -> list[int]:
        """Writers pack a repeated field or not, as they please."""
        found = list(self._numbers[field])
        for packed in self.parts[field]:
            at = 0
            while at < len(packed):
                value, at = _varint(packed, at)
                found.append(value)
        return found

    def messages(self, field: int) -> Iterator["_Message"]:
        return map(_Message, self.parts[field])


def _varint(content: bytes, at: int) -> tuple[int, int]:
    value = 0
    for shift in range(0, 70, 7):
        byte, at = content[at], at + 1
        value |= (byte & 0x7F) << shift
        if byte < 0x80:
            return value, at
    raise IndexError


def looks_like_pprof(content: bytes) -> bool:
    """Its table of strings begins with an empty one, and text holds no NUL."""
    return content.startswith(_GZIP) or b"\x32\x00" in content


def read_pprof(content: bytes, sample_type: str | None = None) -> Samples:
    try:
        return _samples(_Message(_unpacked(content)), sample_type)
    except (LookupError, zlib.error):
        raise ProfileError("it is not a whole pprof profile") from None


def _unpacked(content: bytes) -> bytes:
    if not content.startswith(_GZIP):
        return content
    stream = zlib.decompressobj(wbits=16 + zlib.MAX_WBITS)
    plain = stream.decompress(content, MAX_PROFILE_BYTES + 1)
    if len(plain) > MAX_PROFILE_BYTES:
        raise ProfileError(f"it unpacks to over {MAX_PROFILE_BYTES // 2**20} MiB")
    if not stream.eof:
        raise zlib.error
    return plain


def _samples(profile: _Message, wanted: str | None) -> Samples:
    strings = [each.decode(errors="replace") for each in profile.parts[_STRING]]
    types = [(strings[t.number(1)], strings[t.number(2)]) for t in profile.messages(_SAMPLE_TYPE)]
    names = [name for name, _ in types]
    chosen = wanted or strings[profile.number(_DEFAULT_SAMPLE_TYPE)] or names[-1]
    if chosen not in names:
        known = function_name(", ".join(names))
        raise ProfileError(f"it has no sample type {function_name(chosen)}. It has: {known}")
    column = names.index(chosen)
    unit = types[column][1]

    functions = {
        each.number(1): function_name(strings[each.number(2)])
        for each in profile.messages(_FUNCTION)
    }
    locations = {
        each.number(1): [functions[line.number(1)] for line in each.messages(4)] or ["[unknown]"]
        for each in profile.messages(_LOCATION)
    }

    def weighted(sample: _Message) -> tuple[Stack, int]:
        inside_out = [name for place in sample.numbers(1) for name in locations[place]]
        value = sample.numbers(2)[column]
        # A difference of two heap profiles has negative values.
        return tuple(reversed(inside_out)), value * _NS_IN.get(unit, 1) if value < 2**63 else 0

    weights = added_up(map(weighted, profile.messages(_SAMPLE)))
    if chosen in _OF_THE_CPU:
        return Samples(weights, grain=math.gcd(*map(int, weights.values())))
    units = {"bytes": Unit.BYTES} | dict.fromkeys(_NS_IN, Unit.NANOSECONDS)
    return Samples(weights, units.get(unit, Unit.COUNT), grain=0)
