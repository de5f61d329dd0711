"""Whether a run builds a dependency bot's update, which is a stranger's code on our own branch."""

from tailwatch.apps.forges.bots import is_bot_account, is_bot_branch
from tailwatch.apps.forges.merge_queue import QueueBranch
from tailwatch.apps.projects.models import Commit, Project
from tailwatch.apps.runs.models import Run
from tailwatch_workers.runs.commits import History, repository_with


def runs_bot_code(run: Run) -> bool:
    """An update is trusted once it is merged, or a maintainer has approved that commit."""
    pull = run.pull_request
    if pull and pull.from_bot:
        return run.head is None or pull.approved_sha != run.head.sha
    if pull and pull.queue_ref:
        # A merge group that holds a bot's update has `from_bot` set, and was handled above.
        return False
    sides = [(run.head, [run.ref, run.branch]), (run.base, [run.base_ref])]
    if any(commit and _is_unmerged_update(run.project, commit, refs) for commit, refs in sides):
        return True
    # A follow-up names its commits by hash, and so no longer says which branch they came from.
    return bool(run.parent and run.head and not run.head.on_branch and runs_bot_code(run.parent))


def why_no_secrets(run: Run) -> str:
    """Ends the sentence "The spec needs the secret X, but"."""
    reason, pull = "a dependency bot's update gets no secrets", run.pull_request
    if pull and run.head and not pull.queue_ref:
        command = f"tailwatch pull approve {run.project.name} {pull.number} {run.head.sha}"
        return f"{reason} until a maintainer runs `{command}`"
    return f"{reason} until it is merged"


def _is_unmerged_update(project: Project, commit: Commit, refs: list[str]) -> bool:
    if commit.on_branch:
        return False
    names = {ref.removeprefix("refs/heads/") for ref in refs if ref}
    pulls = project.pull_requests.filter(from_bot=True, from_fork=False, queue_ref="")
    tips = project.refs.filter(sha=commit.sha).values_list("name", flat=True)
    return (
        any(is_bot_branch(name) or QueueBranch.parse(f"refs/heads/{name}") for name in names)
        or pulls.filter(is_open=True, source_branch__in=names).exists()
        or pulls.filter(is_open=True, head_sha=commit.sha).exists()
        or (bool(tips) and all(is_bot_branch(tip) or QueueBranch.parse(tip) for tip in tips))
        or _has_only_bot_commits(project, commit)
    )


def _has_only_bot_commits(project: Project, commit: Commit) -> bool:
    """A bot's branch may have any name. A release branch also holds people's commits."""
    if not is_bot_account(commit.author_name):
        return False
    repository = repository_with(project, commit)
    watched = set(History(project, repository).branch)
    own = (sha for sha in repository.ancestry(commit.sha) if sha not in watched)
    return all(is_bot_account(repository.describe(sha).author_name) for sha in own)
