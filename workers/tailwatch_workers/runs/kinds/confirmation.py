"""Repeats a regression between two neighbouring commits on a new lease, and opens its finding."""

from typing import cast

from tailwatch.apps.runs.models import Comparison, ComparisonPurpose, RunKind
from tailwatch.core.results.comparison import BisectionResult, Culprit
from tailwatch_workers.measuring.bisection import ComparisonRequest, Purpose, next_bisection_step
from tailwatch_workers.runs.culprits import comparison_behind, report_culprit
from tailwatch_workers.runs.kind import Kind
from tailwatch_workers.runs.profiler import Profiler
from tailwatch_workers.runs.rechecks import reported_limits
from tailwatch_workers.runs.repeats import as_unconfirmed, conclude_repeat, range_culprit
from tailwatch_workers.runs.rewrites import adopt_lost_finding

ALREADY_BROKEN = "The limit was already broken before this commit, so no one commit is to blame."


class ConfirmationRun(Kind, name=RunKind.CONFIRMATION):
    repeats_until_all_decided = False

    def extra_comparison(self) -> Comparison | None:
        step = self._investigate()
        return self.request_comparison(step) if isinstance(step, ComparisonRequest) else None

    def take_profiles(self, profiler: Profiler) -> None:
        profiler.explain((comparison_behind(self.run, c), c.metrics) for c in self._culprits())

    def is_decided(self) -> bool:
        return False  # Its result does not name the culprit. Later comparisons do.

    def follow_up(self) -> None:
        if self.context.is_along_its_branch():
            culprits = self._culprits()
            self.report(culprits + self._unblamed_limits(culprits))

    def on_end(self) -> None:
        if unconfirmed := conclude_repeat(self.run, until_all=self.repeats_until_all_decided):
            first = unconfirmed.first_run
            culprit = range_culprit(first.resolved_base, first.resolved_head, unconfirmed.undecided)
            report_culprit(as_unconfirmed(culprit, unconfirmed), first.main_comparison())

    def report(self, culprits: list[Culprit]) -> None:
        for culprit in culprits:
            comparison = comparison_behind(self.run, culprit)
            adopt_lost_finding(culprit, comparison, self.context.repository)
            report_culprit(culprit, comparison)

    def _investigate(self) -> ComparisonRequest | BisectionResult:
        run = self.run
        commits = self.context.repository.path_between(run.resolved_base.sha, run.resolved_head.sha)
        made = run.comparisons.exclude(purpose=ComparisonPurpose.NOISE_CHECK)
        results = [(cast(Purpose, each.purpose), each.outcome) for each in made]
        return next_bisection_step(commits, self.context.plan, results)

    def _culprits(self) -> list[Culprit]:
        outcome = self._investigate()
        assert isinstance(outcome, BisectionResult)
        return outcome.culprits

    def _unblamed_limits(self, culprits: list[Culprit]) -> list[Culprit]:
        run = self.run
        known = reported_limits(run) | {metric.key for each in culprits for metric in each.metrics}
        broken = [m for m in run.outcome.regressions if m.broke_limit and m.key not in known]
        good, bad = run.resolved_base.sha, run.resolved_head.sha
        culprit = Culprit(
            commit=bad, last_good=good, candidates=[], metrics=broken, reason=ALREADY_BROKEN
        )
        return [culprit] if broken else []
