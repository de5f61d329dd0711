"""Parses a key of the artifact store, to tell what kind of file it is and whose."""

import re
from dataclasses import dataclass
from enum import Enum


class KeyKind(Enum):
    RUN_LOG = r"projects/(?P<project>[0-9]{1,18})/runs/(?P<owner>[0-9]{1,18})/log/[^/]+"
    CHECK_LOG = r"fleets/[0-9]+/checks/(?P<owner>[0-9]{1,18})/log/[^/]+"
    BUILD = r"projects/(?P<project>[0-9]{1,18})/builds/.+"
    ARTIFACT = r"projects/(?P<project>[0-9]{1,18})/artifacts/sha256:[0-9a-f]{64}"
    PROBE = r"probes/[^/]+"
    OTHER = r"(?s).*"


@dataclass(frozen=True)
class ParsedKey:
    kind: KeyKind
    project: int
    owner: int
    """The id of a log's run or fleet check. Like `project`, it is 0 where there is none."""


def parse_key(key: str) -> ParsedKey:
    for kind in KeyKind:
        if match := re.fullmatch(kind.value, key):
            ids = match.groupdict()
            return ParsedKey(kind, int(ids.get("project", 0)), int(ids.get("owner", 0)))
    raise AssertionError("KeyKind.OTHER matches every key.")
