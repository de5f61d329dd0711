"""Writes a pull request's status and its one comment, each only when it has changed."""

from contextlib import suppress

from tailwatch.adapters.outbound import SendError
from tailwatch.apps.common.steps import Claim
from tailwatch.apps.forges.check_status import CheckStatus
from tailwatch.apps.forges.client import Client, NoPipelineError, NotFoundError, Status
from tailwatch.apps.forges.comment import comment_for, marker_of
from tailwatch.apps.forges.models import Hold, PullRequest


def report(claim: Claim[PullRequest], client: Client, check: CheckStatus) -> None:
    pull = claim.row
    if pull.hold == Hold.BRANCH and not pull.posted_status:
        return
    try:
        _status(claim, client, check)
    except SendError as error:
        # A comment may be possible all the same.
        if error.permanent or isinstance(error, NoPipelineError):
            _comment(claim, client, check)
        raise
    _comment(claim, client, check)


def _status(claim: Claim[PullRequest], client: Client, check: CheckStatus) -> None:
    pull = claim.row
    target = client.status_target(pull)
    url = check.run.url if check.run else pull.project.url
    fingerprint = f"{target.pipeline_id or target.sha} {check.state} {url} {check.summary}"
    if fingerprint != pull.posted_status:
        client.set_status(target, Status(check.state, check.summary, url))
        claim.store(posted_status=fingerprint)


def _comment(claim: Claim[PullRequest], client: Client, check: CheckStatus) -> None:
    pull = claim.row
    body = comment_for(pull, check)
    if body == pull.posted_comment:
        return
    if pull.comment_begun and pull.comment_id is None:
        found = client.find_comment(pull.number, marker_of(pull))
        claim.store(comment_id=found, comment_begun=False)
    if pull.comment_id:
        with suppress(NotFoundError):  # Somebody deleted it.
            client.edit_comment(pull.number, pull.comment_id, body)
            claim.store(posted_comment=body)
            return
        claim.store(comment_id=None, comment_begun=False)
    # In a merge queue, comment only on a result that takes the pull request out of it.
    if check.has_news and not (pull.queue_ref and check.state == "passed"):
        claim.store(comment_begun=True)
        claim.store(comment_id=client.add_comment(pull.number, body), posted_comment=body)
