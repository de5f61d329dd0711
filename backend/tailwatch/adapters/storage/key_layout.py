"""What a key of the artifact store stands for."""

import re
from dataclasses import dataclass
from enum import Enum


class Kind(Enum):
    RUN_LOG = r"projects/(?P<project>[0-9]{1,18})/runs/(?P<owner>[0-9]{1,18})/log/[^/]+"
    CHECK_LOG = r"fleets/[0-9]+/checks/(?P<owner>[0-9]{1,18})/log/[^/]+"
    BUILD = r"projects/(?P<project>[0-9]{1,18})/builds/.+"
    ARTIFACT = r"projects/(?P<project>[0-9]{1,18})/artifacts/sha256:[0-9a-f]{64}"
    PROBE = r"probes/[^/]+"
    OTHER = r"(?s).*"


@dataclass(frozen=True)
class Meaning:
    kind: Kind
    project: int
    owner: int
    """The id of a log's run or fleet check. Like `project`, it is 0 where there is none."""


def meaning_of(key: str) -> Meaning:
    kind, found = next((kind, found) for kind in Kind if (found := re.fullmatch(kind.value, key)))
    ids = found.groupdict()
    return Meaning(kind, int(ids.get("project", 0)), int(ids.get("owner", 0)))
