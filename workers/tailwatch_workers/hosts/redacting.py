"""Takes secrets out of text that users will read."""

import base64
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from urllib.parse import quote

HIDDEN = "[hidden]"
# Shorter values occur everywhere by chance, and could be guessed anyway.
SHORTEST = 4

_SECRET_NAME = re.compile(r"SECRET|TOKEN|PASSWORD|CREDENTIALS|_KEY|^TF_VAR_", re.IGNORECASE)


class Redactor:
    def __init__(self, values: object) -> None:
        """Every string in `values` is a secret, however deep in lists and mappings."""
        forms = {form for text in _strings(values) for form in _forms(text)}
        longest_first = sorted((f for f in forms if len(f) >= SHORTEST), key=len, reverse=True)
        self._pattern = re.compile("|".join(map(re.escape, longest_first)) or "(?!)")

    def __call__(self, text: str) -> str:
        return self._pattern.sub(HIDDEN, text)

    def from_offset(self, text: str, offset: int) -> str:
        """The rest of the text. A secret that began before `offset` is hidden whole."""
        spanning = (m.start() for m in self._pattern.finditer(text) if m.start() < offset < m.end())
        return self(text[next(spanning, offset) :])


def secrets_in(env: Mapping[str, str]) -> list[str]:
    return [value for name, value in env.items() if _SECRET_NAME.search(name)]


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, Iterable):
        for each in value.values() if isinstance(value, Mapping) else value:
            yield from _strings(each)


def _forms(text: str) -> Iterator[str]:
    """As it is, as programs commonly quote it, and line by line, which is how output comes."""
    if len(text) >= SHORTEST:
        raw = text.encode(errors="replace")
        yield from (text, quote(raw, safe=""), base64.b64encode(raw).decode())
        yield from (json.dumps(text, ensure_ascii=only)[1:-1] for only in (True, False))
        yield from (line.strip() for line in text.splitlines())
