"""Each branch of GitHub's merge queue is checked as a pull request of its own."""

from collections.abc import Mapping

from tailwatch.adapters.git.repository import Repository
from tailwatch.apps.common.steps import Claim
from tailwatch.apps.forges.client import Client
from tailwatch.apps.forges.merge_queue import REF_PREFIX, QueueBranch
from tailwatch.apps.forges.models import Forge, ForgeKind, PullRequest
from tailwatch.apps.projects.models import Project


def follow_merge_queue(claim: Claim[Project], refs: Mapping[str, str]) -> None:
    project = claim.row
    if not Forge.objects.filter(project=project, kind=ForgeKind.GITHUB).exists():
        return
    groups = project.pull_requests.filter(is_open=True).exclude(queue_ref="")
    known = dict(groups.values_list("queue_ref", "head_sha"))
    for ref in {*known, *(name for name in refs if name.startswith(REF_PREFIX))}:
        if known.get(ref) != refs.get(ref) and (branch := QueueBranch.parse(ref)):
            with claim.writing():
                PullRequest.refresh_soon(project.id, branch.number, ref)


def group_fields(group: PullRequest) -> dict[str, object]:
    """Reads them from the last poll. GitHub deletes the branch when the group leaves the queue."""
    ref = group.project.refs.filter(name=group.queue_ref).first()
    branch = QueueBranch.parse(group.queue_ref)
    assert branch is not None
    return {
        "is_open": ref is not None,
        "head_sha": ref.sha if ref else group.head_sha,
        "target_branch": branch.target_branch,
    }


def group_origins(
    group: PullRequest, client: Client, repository: Repository, target_sha: str
) -> dict[str, bool]:
    """A group also holds the entries ahead of it, and is trusted no more than any of them."""
    by_sha = {sha: ref for ref, sha in repository.refs().items() if ref.startswith(REF_PREFIX)}
    from_fork = from_bot = False
    branch = QueueBranch.parse(group.queue_ref)
    while branch:
        pull = client.pull_request(branch.number)
        same = group.project.pull_requests.filter(number=branch.number, queue_ref="")
        is_approved = same.filter(approved_sha=pull.head_sha).exists()
        from_fork |= pull.from_fork
        from_bot |= pull.from_bot and not is_approved
        parent = branch.parent_sha
        if repository.has(parent) and repository.is_ancestor(parent, target_sha):
            return {"from_fork": from_fork, "from_bot": from_bot}
        branch = QueueBranch.parse(by_sha.pop(parent, ""))
    # An entry ahead has just left the queue, so there is no telling whose code this holds.
    return {"from_fork": from_fork, "from_bot": True}
