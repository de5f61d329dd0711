"""Writes a pull request's status and its one comment, each only when it has changed."""

from contextlib import suppress

from tailwatch.forges.client import Client, NotFoundError, Status
from tailwatch.forges.comment import comment_for, marker_of
from tailwatch.forges.models import Hold, PullRequest
from tailwatch.forges.standing import Standing
from tailwatch.outbound import SendError
from tailwatch.steps import Claim


def report(claim: Claim[PullRequest], client: Client, standing: Standing) -> None:
    pull = claim.row
    if pull.hold == Hold.BRANCH and not pull.posted_status:
        return
    url = standing.run.url if standing.run else pull.project.url
    fingerprint = f"{pull.head_sha} {standing.state} {url} {standing.summary}"
    if fingerprint != pull.posted_status:
        try:
            client.set_status(pull, Status(standing.state, standing.summary, url))
        except SendError as error:
            if error.permanent:  # A token may be allowed to comment all the same.
                _comment(claim, client, standing)
            raise
        claim.store(posted_status=fingerprint)
    _comment(claim, client, standing)


def _comment(claim: Claim[PullRequest], client: Client, standing: Standing) -> None:
    pull = claim.row
    body = comment_for(pull, standing)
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
    if standing.has_news:
        claim.store(comment_begun=True)
        claim.store(comment_id=client.add_comment(pull.number, body), posted_comment=body)
