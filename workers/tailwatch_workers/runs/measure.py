"""Makes a run's comparisons on its lease, storing each round as it ends."""

import time
from collections.abc import Iterable, Sequence
from contextlib import closing, suppress

from tailwatch.adapters.git.repository import Repository
from tailwatch.apps.common.steps import Claim
from tailwatch.apps.fleets.models import Lease
from tailwatch.apps.logs.writer import Journal
from tailwatch.apps.projects.models import Commit
from tailwatch.apps.runs.baselines import ALONG_THE_BRANCH
from tailwatch.apps.runs.models import Comparison, ComparisonPurpose, Run, RunKind
from tailwatch.apps.series.writer import record_points
from tailwatch.core.quantities import SECOND
from tailwatch.core.results.comparison import ComparisonResult
from tailwatch.core.results.rounds import Round
from tailwatch.core.verdict import Verdict
from tailwatch_workers.hosts.roles import Hosts
from tailwatch_workers.leases.session import hosts_of, require_hosts
from tailwatch_workers.measuring.common.disk_space import require_room
from tailwatch_workers.measuring.common.errors import CommitError
from tailwatch_workers.measuring.common.plan import Plan
from tailwatch_workers.measuring.common.sources import Source, Sources
from tailwatch_workers.measuring.comparison import (
    describe_progress,
    more_rounds,
    noise_resolution,
    standings,
    summarize,
)
from tailwatch_workers.measuring.rounds.bench import Bench
from tailwatch_workers.runs.agenda import next_request
from tailwatch_workers.runs.artifacts import Arrivals
from tailwatch_workers.runs.bases import base_warnings, chooses_its_base, replace_base
from tailwatch_workers.runs.changed_work import (
    adopt_if_alike,
    next_base_to_try,
    only_changed_work,
    with_acceptance,
)
from tailwatch_workers.runs.commits import History
from tailwatch_workers.runs.context import provisions_for, secrets_for
from tailwatch_workers.runs.profiles import Profiler
from tailwatch_workers.runs.specs import sources_of
from tailwatch_workers.runs.two_fleets import against_first_fleet
from tailwatch_workers.runs.unpaired import against_history, is_unpaired

# Short steps keep other runs from waiting on a busy worker, and let workers restart soon.
STEP_SECONDS = 30


class _StepOverError(Exception):
    """What is under way has been stored, or goes on by itself."""


class MeasuringStep:
    def __init__(
        self, claim: Claim[Run], lease: Lease, repository: Repository | None, journal: Journal
    ) -> None:
        self._claim = claim
        self._run = claim.row
        self._lease = lease
        self._repository = repository
        self._journal = journal
        self._deadline = time.monotonic() + STEP_SECONDS

    def work(self) -> bool:
        """True once the run has nothing left to measure."""
        sources, report = sources_of(self._run, self._repository), self._journal.report
        provisions = provisions_for(self._claim, self._lease, report, self._end_if_due)
        with suppress(_StepOverError), hosts_of(self._claim, self._lease, report) as hosts:
            self._lease.store(machine_class=hosts.target.machine.machine_class)
            bench = Bench(hosts, report, provisions)
            while comparison := self._current():
                self._measure(hosts, bench, sources, comparison)
            Profiler(self._claim, self._repository, bench, sources, provisions, report).work()
            return True
        return False

    def _end_if_due(self) -> None:
        if time.monotonic() > self._deadline:
            raise _StepOverError

    def _current(self) -> Comparison | None:
        if unfinished := self._run.comparisons.filter(result__isnull=True).first():
            return unfinished
        assert self._run.head is not None
        if self._repository and (other := next_base_to_try(self._run, self._repository)):
            self._journal.report(f"Head's replies differ, so it is compared with {other.short} too")
            plan = Plan.model_validate(self._run.plan)
            return self._begin(ComparisonPurpose.SET_ASIDE, other, self._run.head, plan)
        request = next_request(self._run, self._repository)
        if request is None:
            return None
        base, head = None, self._run.head
        if self._repository:
            self._journal.report(request.describe())
            history = History(self._run.project, self._repository)
            base = history.commit(request.base) if request.base else None
            head = history.commit(request.head)
        return self._begin(request.purpose, base, head, request.plan)

    def _begin(self, purpose: str, base: Commit | None, head: Commit, plan: Plan) -> Comparison:
        if self._repository and base:
            plan = with_acceptance(plan, self._repository, base, head)
        fields = {"base": base, "head": head, "plan": plan.model_dump(mode="json")}
        with self._claim.writing():
            return self._run.comparisons.create(lease=self._lease, purpose=purpose, **fields)

    def _measure(
        self, hosts: Hosts, bench: Bench, sources: Sources, comparison: Comparison
    ) -> None:
        plan = Plan.model_validate(comparison.plan)
        rounds = [each.lean() for each in comparison.each_round()]
        base, head = comparison.base.sha if comparison.base else None, comparison.head.sha
        try:
            sides = sources.sides(base, head)
            self._note_teardowns(sides.values())
            bench.install(sides, f"comparison-{comparison.id}")
            with closing(more_rounds(bench, plan, rounds)) as measuring:
                for measured in measuring:
                    rounds.append(measured.lean())
                    self._keep(comparison, measured, plan, rounds)
            result = summarize(plan, base, head, rounds)
        except CommitError as error:
            require_hosts(self._lease, hosts)
            for host in hosts.all:
                require_room(host)
            result = ComparisonResult.failure(base, head, str(error), error.commit)
        with self._claim.writing():
            comparison.result = result.model_dump(mode="json")
            self._settle_base(comparison, sources)
            self._record(comparison, plan, rounds)
            comparison.save()
        self._journal.report(comparison.outcome.error or comparison.outcome.sentence())

    def _settle_base(self, comparison: Comparison, sources: Sources) -> None:
        """Sets aside a base that does not work, or takes one that suits head better."""
        run, result, repository = self._run, comparison.outcome, self._repository
        if repository is None or comparison.base is None:
            return
        is_main = comparison.purpose == ComparisonPurpose.MAIN
        if comparison.purpose == ComparisonPurpose.SET_ASIDE:
            adopt_if_alike(run, comparison, repository)
        elif is_main and result.failed_commit == comparison.base.sha and chooses_its_base(run):
            comparison.purpose = ComparisonPurpose.SET_ASIDE
            comparison.save()
            arrivals = Arrivals(self._claim, secrets_for(run))
            replace_base(run, History(run.project, repository), sources, arrivals)

    def _note_teardowns(self, sources: Iterable[Source]) -> None:
        teardowns = (source.spec.target.teardown for source in sources)
        seconds = max((each.timeout // SECOND for each in teardowns if each), default=0)
        if seconds > self._lease.teardown_seconds:
            self._lease.store(teardown_seconds=seconds)

    def _keep(
        self, comparison: Comparison, measured: Round, plan: Plan, rounds: Sequence[Round]
    ) -> None:
        with self._claim.writing():
            comparison.add_round(len(rounds), measured)
            # Crashes with a stored round between them are not "in a row".
            self._run.store(unfinished_steps=1)
        self._journal.report(describe_progress(plan, rounds))
        # The target ends with the step, and a soak or a shared start still needs it.
        if measured.ends_its_start and not plan.scenarios[measured.scenario].soak:
            self._end_if_due()

    def _record(self, comparison: Comparison, plan: Plan, rounds: Sequence[Round]) -> None:
        run, result = self._run, comparison.outcome
        if comparison.purpose == ComparisonPurpose.NOISE_CHECK:
            self._lease.store(resolution=noise_resolution(plan, rounds))
        if comparison.purpose != ComparisonPurpose.MAIN:
            return
        self._lease.store(steal=result.steal)
        result.warnings += base_warnings(run)
        comparison.result = result.model_dump(mode="json")
        ran = Commit.objects.filter(id__in=[comparison.base_id or 0, comparison.head_id])
        if result.service_version:
            ran.update(subject=result.service_version)
        along_the_branch = run.cause in ALONG_THE_BRANCH and not (run.base_ref or run.is_experiment)
        in_doubt = along_the_branch and result.suspect and comparison.base is not None
        changed_work = along_the_branch and only_changed_work(result)
        if changed_work:
            ran.update(measured=True)
        if (along_the_branch or run.project.is_service) and result.verdict is not Verdict.FAILED:
            if not plan.soaks:
                (ran.exclude(id=comparison.head_id) if in_doubt else ran).update(measured=True)
            record_points(
                comparison,
                [value for each in standings(plan, rounds) for value in each.values("base")],
                plan.scenarios,
                self._lease.machine_class,
            )
        if run.kind == RunKind.SECOND_FLEET:
            against_first_fleet(comparison, rounds)
        if is_unpaired(run):
            comparison.result = against_history(run, result).model_dump(mode="json")
        run.store(result=comparison.result, head_in_doubt=in_doubt, changed_work=changed_work)
