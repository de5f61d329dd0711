"""Keeps a project's commits in step with its repository."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from django.conf import settings

from tailwatch.git import GitError, Repository
from tailwatch.projects.models import Commit, Project


def fetch(project: Project) -> Repository:
    return Repository.mirror(_mirror_path(project), project.repository)


def repository_with(project: Project, commit: Commit) -> Repository:
    """This worker's mirror, fetched only if it lacks the commit."""
    mirror = Repository(_mirror_path(project), project.repository)
    try:
        mirror.resolve(commit.sha)
    except GitError:
        return fetch(project)
    return mirror


def _mirror_path(project: Project) -> Path:
    return Path(settings.HOME, "mirrors", f"{project.id}.git")


class History:
    """The watched branch as the mirror has it now."""

    def __init__(self, project: Project, repository: Repository) -> None:
        self._project = project
        self._repository = repository

    @cached_property
    def branch(self) -> Sequence[str]:
        """Newest first. Empty if the branch is gone."""
        try:
            tip = self._repository.resolve(f"refs/heads/{self._project.branch}")
        except GitError:
            return []
        return self._repository.ancestry(tip)

    @cached_property
    def _depths(self) -> dict[str, int]:
        return {sha: depth for depth, sha in enumerate(reversed(self.branch))}

    def commit(self, sha: str) -> Commit:
        commits = Commit.objects.filter(project=self._project)
        if known := commits.filter(sha=sha).first():
            return known
        info, on_branch = self._repository.describe(sha), sha in self._depths
        depth = self._depths[sha] if on_branch else len(self._repository.ancestry(sha)) - 1
        facts = vars(info) | {"depth": depth, "on_branch": on_branch}
        return commits.get_or_create(project=self._project, sha=sha, defaults=facts)[0]

    def commits_not_under(self, old_tip: Commit) -> list[str]:
        """What the branch gained since its tip was `old_tip`, newest first."""
        try:
            before = set(self._repository.ancestry(old_tip.sha))
        except GitError:  # Pushed away before this mirror ever saw it.
            return list(self.branch[:1])
        return [sha for sha in self.branch if sha not in before]

    def mark_branch(self) -> None:
        """A force push takes commits off the branch, and a fast-forward puts known ones on it."""
        commits = Commit.objects.filter(project=self._project)
        for pk, sha, marked in commits.values_list("id", "sha", "on_branch"):
            if marked != (sha in self._depths):
                commits.filter(id=pk).update(on_branch=not marked)

    def base_for(self, head: Commit) -> Commit | None:
        """The nearest measured ancestor, or else the parent."""
        ancestors = self._repository.ancestry(head.sha)[1:]
        earlier = Commit.objects.filter(project=self._project, depth__lt=head.depth, measured=True)
        line = set(ancestors)
        nearest = next((c for c in earlier.order_by("-depth").iterator() if c.sha in line), None)
        return nearest or (self.commit(ancestors[0]) if ancestors else None)
