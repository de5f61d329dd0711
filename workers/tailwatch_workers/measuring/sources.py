"""A commit together with the spec that builds and starts it."""

from dataclasses import dataclass
from typing import Self

from tailwatch.git import GitError, Repository
from tailwatch.results.rounds import Side
from tailwatch.spec.document import MAX_BYTES, SpecError
from tailwatch.spec.model import Spec
from tailwatch.spec.reader import SPEC_NAMES, parse_spec
from tailwatch_workers.measuring.failures import CommitError


@dataclass(frozen=True)
class Source:
    repository: Repository
    commit: str
    spec: Spec


def committed_spec(repository: Repository, commit: str) -> Spec | None:
    try:
        files = {name: repository.read_file(commit, name, MAX_BYTES) for name in SPEC_NAMES}
        found = {name: content for name, content in files.items() if content is not None}
        if len(found) > 1:
            raise SpecError(f"both {' and '.join(found)} exist; keep one")
        return next((parse_spec(content, name) for name, content in found.items()), None)
    except (SpecError, GitError) as error:
        raise CommitError(commit, str(error).rstrip(".")) from error


@dataclass(frozen=True)
class Sources:
    """Each commit builds by its own spec. One with none takes the given spec, or else head's."""

    repository: Repository
    head_spec: Spec
    fallback: Spec

    @classmethod
    def for_head(cls, repository: Repository, head: str, given: Spec | None) -> Self:
        spec = committed_spec(repository, head) or given
        if spec is None:
            raise CommitError(head, f"no {SPEC_NAMES[0]} is committed, and no other spec was given")
        return cls(repository, spec, given or spec)

    def sides(self, base: str | None, head: str) -> dict[Side, Source]:
        commits: dict[Side, str | None] = {"head": head, "base": base}
        return {side: self._of(commit) for side, commit in commits.items() if commit}

    def _of(self, commit: str) -> Source:
        spec = committed_spec(self.repository, commit) or self.fallback
        return Source(self.repository, commit, spec)
