"""The temporary branches of GitHub's merge queue."""

import re
from dataclasses import dataclass
from typing import Self

REF_PREFIX = "refs/heads/gh-readonly-queue/"

_REF = re.compile(rf"{REF_PREFIX}(.+)/pr-([1-9]\d{{0,17}})-([0-9a-f]{{40,64}})")


@dataclass(frozen=True)
class QueueBranch:
    """A pull request merged onto its target branch and the entries ahead of it in the queue."""

    target_branch: str
    number: int
    parent_sha: str

    @classmethod
    def parse(cls, ref: str) -> Self | None:
        match = _REF.fullmatch(ref)
        return cls(match[1], int(match[2]), match[3]) if match else None
