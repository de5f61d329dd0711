"""A run's step: whatever its state calls for next."""

import logging

from django.db import transaction

from tailwatch.apps.alerts.no_verdict import check_for_verdicts
from tailwatch.apps.common.steps import Claim, ClaimLostError, is_outage
from tailwatch.apps.fleets.models import Lease, LeaseState
from tailwatch.apps.logs.writer import Journal
from tailwatch.apps.runs.admission import admit_runs
from tailwatch.apps.runs.models import Run, RunState
from tailwatch.core import full_disk
from tailwatch.core.errors import TailwatchError
from tailwatch.core.results.comparison import ComparisonResult
from tailwatch.core.verdict import Verdict
from tailwatch_workers.hosts.channel import HostError
from tailwatch_workers.leases.contract import Outputs
from tailwatch_workers.leases.session import (
    LOOK_AGAIN_AFTER,
    LeaseLostError,
    require_lease,
    require_reach,
)
from tailwatch_workers.measuring.common.errors import CommitError
from tailwatch_workers.measuring.common.plan import Plan
from tailwatch_workers.runs.artifacts import StillAwaitedError
from tailwatch_workers.runs.commits import MirrorError, require_commit
from tailwatch_workers.runs.follow_ups import follow_up
from tailwatch_workers.runs.measure import MeasuringStep
from tailwatch_workers.runs.old_culprits import conclude_check
from tailwatch_workers.runs.prepare import prepare, repository_of
from tailwatch_workers.runs.repeats import conclude_repeat
from tailwatch_workers.runs.trust import runs_bot_code

MAX_UNFINISHED_STEPS = 4
# A worker that is stopped takes every run on it along, so that says little against any one.
MAX_LOST_STEPS = 20
MAX_LEASES = 3

logger = logging.getLogger(__name__)


def advance_run(claim: Claim[Run]) -> None:
    run, lease = claim.row, claim.row.lease
    if run.state in Run.ENDED or (lease is None and not run.awaits_artifact):
        return
    if run.unfinished_steps > MAX_LOST_STEPS:
        cause = f"The worker crashed or was stopped {MAX_LOST_STEPS} times in a row."
        _fail(claim, f"{cause} Its log says why.")
        return
    journal = Journal(claim)
    try:
        if lease:
            _advance(claim, lease, journal)
        else:
            prepare(claim, journal.report)
            _requeue(claim)
    except StillAwaitedError as awaited:
        _await_artifact(claim, journal, awaited)
    except LeaseLostError as error:
        _start_again(claim, journal, str(error))
    except TailwatchError as error:
        journal.report(str(error))
        # A host that still answers, or a git server, may do better at the next try.
        if (
            isinstance(error, HostError | MirrorError)
            and run.unfinished_steps < MAX_UNFINISHED_STEPS
        ):
            raise
        _fail(claim, str(error), error.commit if isinstance(error, CommitError) else None)
    except ClaimLostError:
        raise
    except Exception as error:
        if full_disk.is_full(error):
            _lack_room(claim, journal, error)
            return
        if is_outage(error):
            raise
        journal.report(f"A step crashed with {type(error).__name__}; the worker's log has more.")
        if run.unfinished_steps < MAX_UNFINISHED_STEPS:
            raise
        logger.exception("Run %s crashed for the last time", run.id)
        cause = f"The worker crashed or was stopped {run.unfinished_steps} times in a row."
        _fail(claim, f"{cause} Its log says why.")


def _lack_room(claim: Claim[Run], journal: Journal, error: Exception) -> None:
    """Raises to have the step tried again. For the database, that goes on until there is room."""
    if not isinstance(error, OSError):
        raise error
    journal.report(cause := f"The worker's disk is full: {error.strerror}.")
    if claim.row.unfinished_steps < MAX_UNFINISHED_STEPS:
        raise error
    _fail(claim, f"{cause} Make room, and retry the run.")


def _advance(claim: Claim[Run], lease: Lease, journal: Journal) -> None:
    run = claim.row
    if lease.error:
        raise TailwatchError(f"No lease: {lease.error}")
    if run.from_fork:
        _require_fit_for_forks(lease)
    if run.state == RunState.PREPARING:
        wait = prepare(claim, journal.report)
        # It may have aged while the run waited for a worker, or been made for quicker builds.
        if not (lease.is_fresh and lease.can_outlast(wait)):
            _requeue(claim)
            return
        if lease.state == LeaseState.RESERVED:
            journal.report(f"Taking a lease on the fleet {lease.fleet.name}")
        else:
            journal.report(f"Using the warm lease {lease.id}")
        with claim.writing():
            run.store(state=RunState.PROVISIONING)
            if lease.state == LeaseState.RESERVED:
                lease.request(wait, with_target=not run.project.is_service)
    require_lease(lease)
    if lease.state == LeaseState.READY:
        _measure(claim, lease, journal)
    else:
        run.wake(LOOK_AGAIN_AFTER)


def _require_fit_for_forks(lease: Lease) -> None:
    hosts = Outputs.read(lease.outputs).hosts if lease.state == LeaseState.READY else []
    if not lease.fleet.runs_forks or any(host.transport == "local" for host in hosts):
        raise TailwatchError(f"The fleet {lease.fleet.name} cannot run a fork's code.")


def _measure(claim: Claim[Run], lease: Lease, journal: Journal) -> None:
    run = claim.row
    require_reach(lease)
    claim.store(state=RunState.MEASURING)
    repository = repository_of(run)
    if repository and run.base:
        require_commit(repository, run.base)
    finished = MeasuringStep(claim, lease, repository, journal).work()
    with claim.writing():
        if finished:
            follow_up(run, repository)
            _end(run, keep_warm=True)
        else:
            run.wake()


def _start_again(claim: Claim[Run], journal: Journal, cause: str) -> None:
    """Figures from two machines are never put together, so what is undecided is dropped."""
    run = claim.row
    if run.result and not run.investigates:
        journal.report(f"{cause} Only its noise check was left to do.")
        repository = repository_of(run)
        with claim.writing():
            run.comparisons.filter(result__isnull=True).delete()
            follow_up(run, repository)
            _end(run, keep_warm=False)
    elif run.plan and Plan.model_validate(run.plan).soaks and _has_rounds(run):
        journal.report(cause)
        _fail(claim, f"{cause} The windows that the soak had measured are kept.")
    elif run.lost_leases + 1 >= MAX_LEASES:
        journal.report(cause)
        _fail(claim, f"{MAX_LEASES} leases in a row were lost. {cause}")
    else:
        journal.report(f"{cause} Starting again on a new lease.")
        with claim.writing():
            run.comparisons.all().delete()
            run.store(result=None, lost_leases=run.lost_leases + 1)
            _requeue(claim)


def _has_rounds(run: Run) -> bool:
    return run.comparisons.filter(rounds__isnull=False).exists()


def _await_artifact(claim: Claim[Run], journal: Journal, awaited: StillAwaitedError) -> None:
    if claim.row.progress != str(awaited):
        journal.report(str(awaited))
    with claim.writing():
        _requeue(claim, awaits_artifact=True)
        claim.row.wake(awaited.look_again_after)


def _requeue(claim: Claim[Run], *, awaits_artifact: bool = False) -> None:
    with claim.writing():
        claim.row.let_go(keep_warm=awaits_artifact)
        claim.row.store(state=RunState.QUEUED, lease=None, awaits_artifact=awaits_artifact)
        transaction.on_commit(admit_runs)


def _fail(claim: Claim[Run], error: str, failed_commit: str | None = None) -> None:
    run = claim.row
    base, head = (commit.sha if commit else None for commit in (run.base, run.head))
    with claim.writing():
        failure = ComparisonResult.failure(base, head, error, failed_commit)
        run.store(result=failure.model_dump(mode="json"))
        # Hosts on which something unexplained went wrong are not handed to the next run.
        _end(run, keep_warm=run.state == RunState.PREPARING)


def _end(run: Run, *, keep_warm: bool) -> None:
    failed = ComparisonResult.model_validate(run.result).verdict is Verdict.FAILED
    run.end(RunState.FAILED if failed else RunState.FINISHED)
    if run.is_repeat:
        conclude_repeat(run)
    if run.culprit:
        conclude_check(run)
    check_for_verdicts(run.project)
    # What a bot's update left on the hosts must not meet the next run's secrets.
    run.let_go(keep_warm=keep_warm and not runs_bot_code(run))
    transaction.on_commit(admit_runs)
