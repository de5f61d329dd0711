"""Views of a text with its escapes or separators removed, which map back to the original."""

import html
import re
from bisect import bisect_right
from collections.abc import Iterator
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

Span = tuple[int, int]

SEPARATORS = b" \t\r\n,:"
# Escapes may be nested this deep, as in JSON inside JSON, or a URL inside a URL.
MAX_ESCAPINGS = 2

_ESCAPE = re.compile(
    rb"%[0-9a-fA-F]{2}"
    rb"|\\(?:u[dD][89abAB][0-9a-fA-F]{2}\\u[0-9a-fA-F]{4}|u[0-9a-fA-F]{4}|x[0-9a-fA-F]{2}"
    rb"|[0-3][0-7]{2}|[ -~])"
    rb"|&(?:amp|lt|gt|quot|apos|#\d{1,7}|#x[0-9a-fA-F]{1,6});"
)
_CONTROLS = {b"n": b"\n", b"r": b"\r", b"t": b"\t", b"b": b"\b", b"f": b"\f"}


class View:
    def __init__(self, content: bytes) -> None:
        self.content = content

    def original(self, span: Span) -> Span:
        return span


class Unescaped(View):
    """A view with one layer of percent-encoding, HTML entities and backslash escapes decoded."""

    def __init__(self, parent: View) -> None:
        super().__init__(_ESCAPE.sub(lambda found: _meaning(found[0]), parent.content))
        self._parent = parent

    def original(self, span: Span) -> Span:
        return self._parent.original((self._before(span[0]), self._before(span[1])))

    def _before(self, place: int) -> int:
        ends, shortened = self._shifts
        return place + shortened[bisect_right(ends, place) - 1]

    @cached_property
    def _shifts(self) -> tuple[list[int], list[int]]:
        """Where each decoded escape ends, and by how much the text is shorter up to there."""
        ends, shortened = [0], [0]
        for found in _ESCAPE.finditer(self._parent.content):
            shortened.append(shortened[-1] + len(found[0]) - len(_meaning(found[0])))
            ends.append(found.end() - shortened[-1])
        return ends, shortened


class Joined(View):
    """A view without the separators that wrapped lines and byte dumps contain."""

    def __init__(self, parent: View) -> None:
        super().__init__(parent.content.translate(None, SEPARATORS))
        self._parent = parent

    def original(self, span: Span) -> Span:
        first, last = span[0], span[1] - 1
        skipped = self._gaps.searchsorted([first, last], side="right")
        return self._parent.original((first + int(skipped[0]), last + int(skipped[1]) + 1))

    @cached_property
    def _gaps(self) -> NDArray[np.intp]:
        """For each separator, the place in this view of the byte that follows it."""
        is_separator = np.isin(np.arange(256), list(SEPARATORS))
        places = np.flatnonzero(is_separator[np.frombuffer(self._parent.content, np.uint8)])
        return places - np.arange(len(places))


def unescapings(content: bytes) -> Iterator[View]:
    """The text as it is, and then with each layer of escapes undone."""
    yield (view := View(content))
    for _ in range(MAX_ESCAPINGS):
        if (decoded := Unescaped(view)).content == view.content:
            return
        yield (view := decoded)


def _meaning(escape: bytes) -> bytes:
    if escape.startswith(b"&"):
        return html.unescape(escape.decode()).encode()
    if len(escape) == 2:
        return _CONTROLS.get(escape[1:], escape[1:])
    if escape.startswith(b"\\u"):
        units = bytes.fromhex(escape.replace(b"\\u", b"").decode())
        return units.decode("utf-16-be", errors="replace").encode()
    is_octal = escape.startswith(b"\\") and not escape.startswith(b"\\x")
    return bytes([int(escape[1:], 8) if is_octal else int(escape[-2:], 16)])
