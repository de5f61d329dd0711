"""Confirms a regression over a range of commits, and searches the range for its culprits."""

import math

from tailwatch.apps.runs.models import ComparisonPurpose, RunKind
from tailwatch.core.results.comparison import Culprit, MetricChange
from tailwatch_workers.runs.culprits import report_culprit
from tailwatch_workers.runs.kinds.confirmation import ConfirmationRun

SUSPECT_PROBE = "A step of a bisection found these commits suspect, and could not decide."


class BisectionRun(ConfirmationRun, name=RunKind.BISECTION):
    # In a range, the undecided metrics may have another culprit than the confirmed ones.
    repeats_until_all_decided = True

    def max_builds(self) -> int:
        """Enough to find two culprits."""
        commits = self.run.resolved_head.depth - self.run.resolved_base.depth
        return 2 + 2 * math.ceil(math.log2(max(2, commits)))

    def report(self, culprits: list[Culprit]) -> None:
        """The search continues past a suspect step, whose commits must not then count as good."""
        super().report(culprits)
        doubts = []
        for probe in self.run.comparisons.filter(purpose=ComparisonPurpose.PROBE):
            assert probe.base is not None
            if metrics := [m for m in probe.outcome.metrics if m.suspect and _looks_worse(m)]:
                good, bad = probe.base.sha, probe.head.sha
                commits = self.context.repository.path_between(good, bad)[1:]
                culprit = Culprit(commit=bad, last_good=good, candidates=commits, metrics=metrics)
                culprit.unconfirmed, culprit.unconfirmed_reason = True, SUSPECT_PROBE
                doubts.append((culprit, probe))
        explained = {sha for each in culprits for sha in each.candidates}
        for culprit, probe in sorted(doubts, key=lambda doubt: len(doubt[0].candidates)):
            if explained.isdisjoint(culprit.candidates):
                explained.update(culprit.candidates)
                report_culprit(culprit, probe)


def _looks_worse(metric: MetricChange) -> bool:
    """A metric with no interval is suspect even where its estimate is harmless."""
    return metric.change is None or metric.threshold is None or metric.would_regress(metric.change)
