"""A run's step: whatever its state calls for next."""

from django.utils import timezone

from tailwatch.errors import TailwatchError
from tailwatch.fleets.models import Lease, LeaseState
from tailwatch.results.comparison import ComparisonResult
from tailwatch.runs.models import Run, RunState
from tailwatch.stats.verdict import Verdict
from tailwatch.steps import Claim, ClaimLostError
from tailwatch_workers.hosts.channel import HostError
from tailwatch_workers.runs.commits import repository_with
from tailwatch_workers.runs.following import follow_up
from tailwatch_workers.runs.journal import Journal
from tailwatch_workers.runs.measuring import MeasuringStep
from tailwatch_workers.runs.preparing import prepare

MAX_UNFINISHED_STEPS = 4


def advance_run(claim: Claim[Run]) -> None:
    run, lease = claim.row, claim.row.lease
    if run.state in Run.ENDED or lease is None:
        return
    if run.unfinished_steps > MAX_UNFINISHED_STEPS:
        cause = f"The worker crashed or was stopped {MAX_UNFINISHED_STEPS} times in a row."
        _fail(claim, lease, f"{cause} Its log says why.")
        return
    journal = Journal(claim)
    try:
        _advance(claim, lease, journal)
    except TailwatchError as error:
        journal.report(str(error))
        # A host that was lost may be back for the next try.
        if isinstance(error, HostError) and run.unfinished_steps < MAX_UNFINISHED_STEPS:
            raise
        _fail(claim, lease, str(error))
    except ClaimLostError:
        raise
    except Exception as error:
        journal.report(f"A step crashed with {type(error).__name__}; the worker's log has more.")
        raise


def _advance(claim: Claim[Run], lease: Lease, journal: Journal) -> None:
    run = claim.row
    if lease.state == LeaseState.FAILED:
        raise TailwatchError(f"No lease: {lease.error}")
    if lease.is_over:
        raise TailwatchError("The lease expired before the run could finish.")
    if run.state == RunState.PREPARING:
        prepare(claim)
        journal.report(f"Taking a lease on the fleet {lease.fleet.name}")
        with claim.writing():
            run.store(state=RunState.PROVISIONING)
            lease.request()
    elif lease.state == LeaseState.READY:
        assert run.head is not None
        claim.store(state=RunState.MEASURING)
        repository = repository_with(run.project, run.head)
        finished = MeasuringStep(claim, lease, repository, journal).work()
        with claim.writing():
            if finished:
                follow_up(run, repository)
                _end(run, lease)
            else:
                run.wake()


def _fail(claim: Claim[Run], lease: Lease, error: str) -> None:
    run = claim.row
    base, head = (commit.sha if commit else None for commit in (run.base, run.head))
    with claim.writing():
        run.store(result=ComparisonResult.failure(base, head, error).model_dump(mode="json"))
        _end(run, lease)


def _end(run: Run, lease: Lease) -> None:
    failed = ComparisonResult.model_validate(run.result).verdict is Verdict.FAILED
    state = RunState.FAILED if failed else RunState.FINISHED
    run.store(state=state, progress="", ended_at=timezone.now())
    lease.release()
