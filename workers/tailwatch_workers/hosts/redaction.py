"""Removes secrets, in plain or encoded form, from text that users will read."""

import base64
import json
import math
import re
import string
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from tailwatch_workers.hosts.text_views import SEPARATORS, Joined, Span, View, unescapings

HIDDEN = "[hidden]"
# Shorter values occur everywhere by chance, and could be guessed anyway.
SHORTEST = 4
# A shorter secret is not matched across separators, since two adjacent words could form it.
SHORTEST_WRAPPED = 12
# A fragment of a token or of hex is hidden from this length. For base64, `_WINDOW` is enough.
SHORTEST_PIECE = 16

_SECRET_NAME = re.compile(r"SECRET|TOKEN|PASSWORD|CREDENTIALS|_KEY|^TF_VAR_", re.IGNORECASE)
# Only fragments of tokens are hidden. Those of other values, such as a URL's host, are ordinary.
_TOKEN = re.compile(rb"(?=.*\d)[\w+/=-]+")
_BASE64_LETTERS = f"{string.ascii_letters}{string.digits}+/_-".encode()
_REST_OF_BASE64 = re.compile(
    rb"(?:[\w+/-]|%2[BF]){0,256}(?:\r?\n(?=[\w+/-]{0,7}=)[\w+/-]*)?(?:=|%3D)*"
)
_MOST_BYTES_FOR_ONE = 12
_WINDOW = 8
_WINDOWS_AT_ONCE = 2**16
_TABLE_BITS = 18


class Redactor:
    def __init__(self, values: object) -> None:
        """Treat every string in `values` as a secret, at any depth of lists and mappings."""
        secrets = frozenset(_encoded(text) for text in _strings(values) if len(text) >= SHORTEST)
        self._finder = _finder_of(secrets) if secrets else None
        self.longest = _MOST_BYTES_FOR_ONE * max(map(len, secrets), default=0)
        """The most bytes that any encoding of a secret can take up in a text."""

    def __call__(self, text: str) -> str:
        return self.from_offset(text, 0)

    def from_offset(self, text: str, offset: int) -> str:
        """Redact `text[offset:]`, including the rest of a secret that begins before `offset`."""
        if self._finder is None:
            return text[offset:]
        content, place, parts = _encoded(text), len(_encoded(text[:offset])), []
        for start, end in _merged(self._finder.spans(content)):
            if end > place:
                parts += [content[place:start], HIDDEN.encode()]
                place = end
        if not parts:
            return text[offset:]
        return b"".join([*parts, content[place:]]).decode(errors="replace")


def secrets_in(env: Mapping[str, str]) -> list[str]:
    return [value for name, value in env.items() if _SECRET_NAME.search(name)]


class _Finder:
    """Finds every form of the secrets by 8-byte windows, in one pass however many there are."""

    def __init__(self, secrets: Iterable[bytes]) -> None:
        plain = {form for secret in secrets for form in _plain_forms(secret)}
        dumps = {form for secret in secrets for form in _dumps(secret)}
        encoded = {form for secret in secrets for form in _base64_forms(secret)}
        joined = {form: form.translate(None, SEPARATORS) for form in plain}
        self._short = {form for form in plain if len(joined[form]) < SHORTEST_WRAPPED}
        self._long = {joined[form] for form in plain - self._short} | dumps
        self._edges = {joined[form]: _edges(form) for form in plain - self._short}
        self._short_base64 = {form for form in encoded if len(form) < _WINDOW}
        self._base64_windows = _windows_of(encoded)
        self._token_windows = _windows_of([*filter(_TOKEN.fullmatch, plain), *dumps])
        self._table = np.zeros(2**_TABLE_BITS, bool)
        starts = _windows_of(form[:_WINDOW] for form in self._long)
        for windows in (self._base64_windows, self._token_windows, starts):
            self._table[_slots(windows)] = True

    def spans(self, content: bytes) -> Iterator[Span]:
        for view in unescapings(content):
            for form in self._short:
                yield from map(view.original, _occurrences(form, view.content))
            yield from self._spans_in(Joined(view), content)

    def _spans_in(self, view: View, content: bytes) -> Iterator[Span]:
        places, windows = self._candidates(view.content)
        present = set(np.unique(windows).tolist())
        for form in self._long if present else ():
            if int.from_bytes(form[:_WINDOW], "little") in present:
                before, after = self._edges.get(form, (b"", b""))
                for start, end in map(view.original, _occurrences(form, view.content)):
                    start -= len(before) if content.endswith(before, 0, start) else 0
                    yield start, end + (len(after) if content.startswith(after, end) else 0)
        for start, end in _runs(places[_among(windows, self._token_windows)]):
            if end - start >= SHORTEST_PIECE:
                yield view.original((start, end))
        encoded = _runs(places[_among(windows, self._base64_windows)])
        for form in self._short_base64:
            encoded += _occurrences(form, view.content)
        yield from (_with_its_base64(content, view.original(span)) for span in encoded)

    def _candidates(self, content: bytes) -> tuple[NDArray[np.intp], NDArray[np.uint64]]:
        """The offsets at which a window may belong to a secret, and those windows."""
        windows = _windows(content)
        found = [np.empty(0, np.intp)]
        for start in range(0, len(windows), _WINDOWS_AT_ONCE):
            slots = _slots(windows[start : start + _WINDOWS_AT_ONCE])
            found.append(start + np.flatnonzero(self._table.take(slots)))
        places = np.concatenate(found)
        return places, windows[places]


_finder_of = lru_cache(maxsize=16)(_Finder)


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, Iterable):
        items = value.values() if isinstance(value, Mapping) else value
        for each in items:
            yield from _strings(each)


def _encoded(text: str) -> bytes:
    return text.encode(errors="surrogatepass")


def _plain_forms(secret: bytes) -> Iterator[bytes]:
    """The secret whole and line by line, and as HTML forms, JSON and shells would quote it."""
    for part in {secret.strip(), *(line.strip() for line in secret.splitlines())}:
        quoted = (part.replace(b"'", each) for each in (b"'\\''", b"'\"'\"'"))
        in_json = json.dumps(part.decode(errors="replace"))[1:-1].encode()
        for form in {part, part.replace(b" ", b"+"), in_json, *quoted}:
            # The text's escapes are decoded before matching, so the secret's must be too.
            yield from (v.content for v in unescapings(form) if len(v.content) >= SHORTEST)


def _edges(form: bytes) -> tuple[bytes, bytes]:
    """The separators that the form starts with, and those that it ends with."""
    return form.removesuffix(form.lstrip(SEPARATORS)), form.removeprefix(form.rstrip(SEPARATORS))


def _dumps(secret: bytes) -> Iterator[bytes]:
    """The secret in hex, and as the list of numbers that Go and Rust print for bytes."""
    forms = [secret.hex(), secret.hex().upper()]
    if len(secret) >= _WINDOW:
        forms += ["".join(map(str, secret)), "".join(f"{byte:#04x}" for byte in secret)]
    return (form.encode() for form in forms)


def _base64_forms(secret: bytes) -> Iterator[bytes]:
    """The secret's base64 at all three alignments, without letters that depend on other bytes."""
    for raw in {secret, secret.strip()} if len(secret.strip()) >= SHORTEST else {secret}:
        for shift in range(3):
            first, end = math.ceil(shift * 4 / 3), (shift + len(raw)) * 4 // 3
            for encode in (base64.b64encode, base64.urlsafe_b64encode):
                yield encode(bytes(shift) + raw)[first:end]


def _with_its_base64(content: bytes, span: Span) -> Span:
    """Widen a span over the base64 letters around it, which hold some of the secret's bits."""
    start, end = span
    before = content[max(0, start - 256) : start]
    rest = _REST_OF_BASE64.match(content, end)
    assert rest is not None
    return start - len(before) + len(before.rstrip(_BASE64_LETTERS)), rest.end()


def _windows(content: bytes) -> NDArray[np.uint64]:
    """The 8 bytes at each offset, as one number."""
    count = max(0, len(content) - _WINDOW + 1)
    return np.ndarray((count,), "<u8", content, strides=(1,))


def _windows_of(forms: Iterable[bytes]) -> NDArray[np.uint64]:
    return np.unique(np.concatenate([_windows(b""), *map(_windows, forms)]))


def _among(windows: NDArray[np.uint64], ordered: NDArray[np.uint64]) -> NDArray[np.bool_]:
    """Like `np.isin`, but without sorting `ordered` again for each short line."""
    return np.not_equal(ordered.searchsorted(windows), ordered.searchsorted(windows, "right"))


def _slots(windows: NDArray[np.uint64]) -> NDArray[np.int64]:
    """Map each window to a slot in the table, by Fibonacci hashing."""
    return ((windows * np.uint64(0x9E3779B97F4A7C15)) >> np.uint64(64 - _TABLE_BITS)).view(np.int64)


def _runs(places: NDArray[np.intp]) -> list[Span]:
    """The spans that are covered by windows at consecutive offsets."""
    if not len(places):
        return []
    breaks = np.flatnonzero(np.diff(places) > 1)
    starts, lasts = places[np.r_[0, breaks + 1]], places[np.r_[breaks, -1]]
    return list(zip(starts.tolist(), (lasts + _WINDOW).tolist(), strict=True))


def _occurrences(form: bytes, content: bytes) -> list[Span]:
    spans, place = [], 0
    while (place := content.find(form, place)) >= 0:
        spans.append((place, place + len(form)))
        place += len(form)
    return spans


def _merged(spans: Iterable[Span]) -> list[Span]:
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start < merged[-1][1]:
            merged[-1] = (merged[-1][0], max(end, merged[-1][1]))
        else:
            merged.append((start, end))
    return merged
