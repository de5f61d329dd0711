"""A pull request's step, and the forge's, which finds those that no hook told of."""

from datetime import timedelta

from django.conf import settings
from django.utils import timezone

from tailwatch.forges.client import Client, Facts, RateLimitedError
from tailwatch.forges.kinds import client_for
from tailwatch.forges.models import Forge, Hold, PullRequest
from tailwatch.forges.reporting import report
from tailwatch.forges.standing import standing_of
from tailwatch.git import GitError
from tailwatch.outbound import SendError
from tailwatch.runs.models import Run, RunCause
from tailwatch.runs.queue import cancel, enqueue
from tailwatch.steps import Claim, backoff
from tailwatch.triggers.models import Event
from tailwatch_workers.runs.commits import History, fetch
from tailwatch_workers.triggers.pushes import BRANCHES, touches

# With growing delays, about a day.
MAX_FAILURES = 34
# A run wakes its pull request when it ends. This is for the wake that a crash loses.
LOOK_AGAIN_AFTER = timedelta(minutes=10)
# Asking the API is rationed, which fetching is not.
POLLS_PER_LISTING = 4


def poll_forge(claim: Claim[Forge]) -> None:
    forge, error = claim.row, ""
    if _wait_out_pause(forge, forge):
        return
    try:
        changes = client_for(forge).changed_since(forge.listed_until)
    except SendError as failure:
        changes, error = [], str(failure)
        _note_pause(forge, failure)
    with claim.writing():
        for change in changes:
            PullRequest.look_at(forge.project_id, change.number)
        if changes:
            # Times come in whole seconds, so a second is passed only once it is well over.
            newest = max(change.updated_at for change in changes)
            is_over = timezone.now() - newest > timedelta(minutes=1)
            forge.store(listed_until=newest + timedelta(microseconds=is_over))
        forge.store(error=error)
        forge.wake(timedelta(seconds=POLLS_PER_LISTING * settings.POLL_SECONDS))


def advance_pull_request(claim: Claim[PullRequest]) -> None:
    pull = claim.row
    forge = Forge.objects.filter(project=pull.project).first()
    if forge is None or _wait_out_pause(forge, pull):
        return
    try:
        _advance(claim, client_for(forge))
    except (SendError, GitError) as error:
        _note_pause(forge, error)
        with claim.writing():
            pull.store(error=str(error), failures=pull.failures + 1)
            permanent = isinstance(error, SendError) and error.permanent
            if not permanent and pull.failures < MAX_FAILURES:
                pull.wake(backoff(pull.failures))
    else:
        claim.store(error="", failures=0)


def _wait_out_pause(forge: Forge, row: Forge | PullRequest) -> bool:
    now = timezone.now()
    if forge.paused_until is None or forge.paused_until <= now:
        return False
    row.wake(forge.paused_until - now)
    return True


def _note_pause(forge: Forge, error: Exception) -> None:
    """GitHub may ban a token that goes on asking, so all of the project's work waits."""
    if isinstance(error, RateLimitedError) and error.retry_after:
        Forge.objects.filter(id=forge.id).update(paused_until=timezone.now() + error.retry_after)


def _advance(claim: Claim[PullRequest], client: Client) -> None:
    pull = claim.row
    _take_in(claim, client.facts(pull.number))
    if not pull.is_open:
        return
    if pull.first_run_id is None:
        _queue_runs(claim, client)
    standing = standing_of(pull)
    report(claim, client, standing)
    if standing.state == "pending" and not pull.hold:
        pull.wake(LOOK_AGAIN_AFTER)


def _take_in(claim: Claim[PullRequest], facts: Facts) -> None:
    pull = claim.row
    moved = (facts.head_sha, facts.target_branch) != (pull.head_sha, pull.target_branch)
    with claim.writing():
        pull.store(**facts.model_dump())
        stale = pull.runs.exclude(state__in=Run.ENDED) if moved or not facts.is_open else []
        cancelled = [run for run in stale if cancel(run)]
        if moved or cancelled:
            pull.store(first_run_id=None, hold="")


def _queue_runs(claim: Claim[PullRequest], client: Client) -> None:
    pull, project = claim.row, claim.row.project
    of_pulls = project.triggers.filter(event=Event.PULL_REQUEST)
    triggers = [trigger for trigger in of_pulls if trigger.takes(pull.target_branch)]
    if not triggers:
        claim.store(hold=Hold.BRANCH)
        return
    repository = fetch(project)
    if pull.from_fork and not repository.has(pull.head_sha):
        repository.fetch_from_fork(client.head_ref(pull.number), pull.head_sha)
    head = repository.resolve(pull.head_sha)
    base = repository.merge_base(repository.resolve(BRANCHES + pull.target_branch), head)
    fleets = {t: t.fleet or project.fleet for t in triggers if touches(repository, t, base, head)}

    if not fleets:
        claim.store(hold=Hold.PATHS)
    elif pull.from_fork and not all(fleet.runs_forks for fleet in fleets.values()):
        claim.store(hold=Hold.FLEET)
    # Submodules are fetched with the project's credentials, which may open other repositories.
    elif pull.from_fork and repository.changed(base, head, [".gitmodules"]):
        claim.store(hold=Hold.SUBMODULES)
    elif pull.from_fork and pull.approved_sha != head:
        claim.store(hold=Hold.APPROVAL)
    else:
        history = History(project, repository)
        shared = {"base": history.commit(base), "head": history.commit(head)}
        with claim.writing():
            runs = [
                enqueue(
                    project,
                    RunCause.PULL_REQUEST,
                    head,
                    **trigger.choices() | shared | {"trigger": trigger, "fleet": fleet},
                    pull_request=pull,
                    from_fork=pull.from_fork,
                )
                for trigger, fleet in fleets.items()
            ]
            pull.store(hold="", first_run_id=runs[0].id)
