"""The profiles that a run takes once its comparisons are made."""

import logging
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from tailwatch.adapters.git.repository import Repository
from tailwatch.apps.common.steps import Claim, ClaimLostError
from tailwatch.apps.profiles.models import Profile
from tailwatch.apps.runs.models import Comparison, ComparisonPurpose, Run, RunKind
from tailwatch.core.errors import TailwatchError
from tailwatch.core.formats.stacks import ProfileError
from tailwatch.core.quantities import SECOND
from tailwatch.core.results.comparison import BisectionResult, ComparisonResult, MetricChange
from tailwatch_workers.measuring.common.context import Provisions
from tailwatch_workers.measuring.common.errors import CommitError
from tailwatch_workers.measuring.common.plan import Plan
from tailwatch_workers.measuring.common.sources import Sources
from tailwatch_workers.measuring.profile.profiler import explainable, for_profiling, take_profile
from tailwatch_workers.measuring.rounds.bench import Bench
from tailwatch_workers.runs.agenda import comparison_behind, investigation_of, only_profiles

logger = logging.getLogger(__name__)

INTERRUPTED = "Profiling was interrupted, and was not tried again so that the alert could go."


@dataclass(frozen=True)
class Profiler:
    claim: Claim[Run]
    repository: Repository | None
    bench: Bench
    sources: Sources
    provisions: Provisions
    report: Callable[[str], None]

    def work(self) -> None:
        run = self.claim.row
        if only_profiles(run):
            self._take_requested()
        elif self.sources.leading.profile.automatic and not run.profiles.exists():
            self._explain_regressions()

    def _take_requested(self) -> None:
        run = self.claim.row
        for row in run.profiles.filter(summary__isnull=True, error=""):
            self.provisions.while_waiting()
            try:
                self._take(row, may_overrun=True)
            except (ProfileError, CommitError) as error:
                self._give_up(row, str(error))
        assert run.base is not None
        assert run.head is not None
        rows, commits = list(run.profiles.defer("stacks")), (run.base.sha, run.head.sha)
        result = ComparisonResult.failure(*commits, rows[0].error)
        if taken := [row.outcome for row in rows if row.summary]:
            result = ComparisonResult(base=commits[0], head=commits[1], verdict=None)
            result = result.explained_by(taken)
        self.claim.store(result=result.model_dump(mode="json"))

    def _explain_regressions(self) -> None:
        """An alert waits for this, so it is bounded, is tried once, and may fail in any way."""
        spec = self.sources.leading
        deadline = time.monotonic() + spec.profile.budget / SECOND
        for comparison, metrics in self._confirmed():
            for name in explainable(metrics, Plan.model_validate(comparison.plan).scenarios, spec):
                if time.monotonic() > deadline:
                    return
                with self.claim.writing():
                    row = self.claim.row.profiles.create(
                        comparison=comparison, scenario=name, error=INTERRUPTED
                    )
                try:
                    self._take(row, may_overrun=False)
                except ClaimLostError:
                    raise
                except TailwatchError as error:
                    self._give_up(row, str(error))
                except Exception as error:
                    logger.exception("Profiling comparison %s crashed", comparison.id)
                    self._give_up(row, f"it ended with {type(error).__name__}")

    def _confirmed(self) -> Iterator[tuple[Comparison, list[MetricChange]]]:
        run = self.claim.row
        if run.investigates and self.repository:
            outcome = investigation_of(run, self.repository)
            assert isinstance(outcome, BisectionResult)
            for culprit in outcome.culprits:
                yield comparison_behind(run, culprit), culprit.metrics
        elif run.pull_request_id and run.kind == RunKind.CONFIRMATION:
            for comparison in run.comparisons.filter(purpose=ComparisonPurpose.MAIN):
                yield comparison, comparison.outcome.regressions

    def _take(self, row: Profile, *, may_overrun: bool) -> None:
        comparison, spec, name = row.comparison, self.sources.leading, row.scenario
        assert comparison.base is not None
        sides = self.sources.sides(comparison.base.sha, comparison.head.sha)
        self.bench.install(for_profiling(sides, spec), f"comparison-{comparison.id}")
        self.provisions.expect(spec.profile.budget)
        scenario = Plan.model_validate(comparison.plan).scenarios[name]
        taking = (self.bench, spec, name, scenario, comparison.outcome, self.report)
        profile = take_profile(*taking, may_overrun=may_overrun)
        with self.claim.writing():
            row.keep(profile)
        self.report(profile.sentence())

    def _give_up(self, row: Profile, cause: str) -> None:
        with self.claim.writing():
            row.error = f"Could not profile {row.scenario}: {cause}"
            row.save(update_fields=["error"])
        self.report(row.error)
