"""Makes a run's comparisons on its lease, storing each round as it ends."""

import time
from collections.abc import Sequence

from tailwatch.fleets.models import Lease
from tailwatch.git import Repository
from tailwatch.projects.models import Commit
from tailwatch.results.comparison import ComparisonResult
from tailwatch.results.rounds import Round
from tailwatch.runs.models import Comparison, ComparisonPurpose, Run, RunCause
from tailwatch.series.recording import record_points
from tailwatch.stats.verdict import Verdict
from tailwatch.steps import Claim
from tailwatch_workers.hosts.host import Hosts
from tailwatch_workers.leases.holding import hosts_of, require_hosts
from tailwatch_workers.measuring.bench import Bench
from tailwatch_workers.measuring.comparing import (
    describe_progress,
    more_rounds,
    noise_resolution,
    standings,
    summarize,
)
from tailwatch_workers.measuring.failures import CommitError
from tailwatch_workers.measuring.plan import Plan
from tailwatch_workers.measuring.sources import Sources
from tailwatch_workers.runs.agenda import next_request
from tailwatch_workers.runs.commits import History
from tailwatch_workers.runs.journal import Journal

# Short steps keep other runs from waiting on a busy worker, and let workers restart soon.
STEP_SECONDS = 30

_ALONG_THE_BRANCH = (RunCause.PUSH, RunCause.SCHEDULE, RunCause.MANUAL, RunCause.BACKFILL)


class MeasuringStep:
    def __init__(
        self, claim: Claim[Run], lease: Lease, repository: Repository, journal: Journal
    ) -> None:
        self._claim = claim
        self._run = claim.row
        self._lease = lease
        self._repository = repository
        self._journal = journal
        self._deadline = time.monotonic() + STEP_SECONDS

    def work(self) -> bool:
        """True once the run has nothing left to measure."""
        assert self._run.head is not None
        stored = self._run.project.stored_spec()
        sources = Sources.for_head(self._repository, self._run.head.sha, stored)
        with hosts_of(self._claim, self._lease, self._journal.report) as hosts:
            self._lease.store(machine_class=hosts.target.machine.machine_class)
            bench = Bench(hosts, self._journal.report)
            while comparison := self._current():
                if not self._measure(hosts, bench, sources, comparison):
                    return False
        return True

    def _current(self) -> Comparison | None:
        if unfinished := self._run.comparisons.filter(result__isnull=True).first():
            return unfinished
        request = next_request(self._run, self._repository)
        if request is None:
            return None
        self._journal.report(request.describe())
        history = History(self._run.project, self._repository)
        base = history.commit(request.base) if request.base else None
        head = history.commit(request.head)
        plan = request.plan.model_dump(mode="json")
        with self._claim.writing():
            return self._run.comparisons.create(
                lease=self._lease, purpose=request.purpose, base=base, head=head, plan=plan
            )

    def _measure(
        self, hosts: Hosts, bench: Bench, sources: Sources, comparison: Comparison
    ) -> bool:
        plan, rounds = Plan.model_validate(comparison.plan), comparison.stored_rounds()
        base, head = comparison.base.sha if comparison.base else None, comparison.head.sha
        try:
            bench.install(sources.sides(base, head))
            for measured in more_rounds(bench, plan, rounds):
                rounds.append(measured)
                with self._claim.writing():
                    comparison.add_round(len(rounds), measured)
                self._journal.report(describe_progress(plan, rounds))
                if time.monotonic() > self._deadline:
                    return False
            result = summarize(plan, base, head, rounds)
        except CommitError as error:
            require_hosts(self._lease, hosts)
            result = ComparisonResult.failure(base, head, str(error), error.commit)
        self._journal.report(result.error or result.sentence())
        with self._claim.writing():
            comparison.result = result.model_dump(mode="json")
            comparison.save()
            self._record(comparison, plan, rounds)
        return True

    def _record(self, comparison: Comparison, plan: Plan, rounds: Sequence[Round]) -> None:
        run, result = self._run, comparison.outcome
        if comparison.purpose == ComparisonPurpose.NOISE_CHECK:
            self._lease.store(resolution=noise_resolution(plan, rounds))
        if comparison.purpose != ComparisonPurpose.MAIN:
            return
        self._lease.store(steal=result.steal)
        run.store(result=comparison.result)
        along_the_branch = run.cause in _ALONG_THE_BRANCH and not run.base_ref
        if along_the_branch and result.verdict is not Verdict.FAILED:
            ran = [commit.id for commit in (comparison.base, comparison.head) if commit]
            Commit.objects.filter(id__in=ran).update(measured=True)
            record_points(
                comparison,
                [value for each in standings(plan, rounds) for value in each.values("base")],
                plan.scenarios,
                self._lease.machine_class,
            )
