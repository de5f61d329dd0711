"""One long start of head, with no base. It is judged against limits and against earlier results.

A soak that regresses is repeated by another soak, which opens the finding.
"""

from collections.abc import Sequence

from tailwatch.apps.findings.models import Finding, FindingState
from tailwatch.apps.projects.models import Commit
from tailwatch.apps.runs.baselines import ALONG_THE_BRANCH
from tailwatch.apps.runs.confirmation import Confirmation
from tailwatch.apps.runs.models import Comparison, Run, RunKind
from tailwatch.apps.triage.lifecycle import close_finding, record_finding
from tailwatch.core.errors import TailwatchError
from tailwatch.core.quantities import SECOND
from tailwatch.core.results.comparison import ComparisonResult, Culprit, MetricChange
from tailwatch.core.results.rounds import Round
from tailwatch.core.units import format_duration
from tailwatch.core.verdict import Verdict
from tailwatch_workers.measuring.common.plan import Plan
from tailwatch_workers.runs import repeats
from tailwatch_workers.runs.context import RunContext
from tailwatch_workers.runs.kind import Kind
from tailwatch_workers.runs.unpaired import EarlierResults, unpaired_findings

NOT_BISECTED = "A soak takes too long to bisect."


def detect_soak(context: RunContext, plan: Plan) -> None:
    """Only the spec says that a scenario is a soak, so a run turns into one as it is prepared."""
    if not plan.soaks:
        return
    run, lengths = context.run, [each.soak or 0 for each in plan.scenarios.values()]
    can_be_soak = run.kind in (RunKind.COMPARISON, RunKind.SOAK) and all(lengths)
    if run.base_ref or run.pull_request_id or not (can_be_soak or run.kind == RunKind.SERVICE):
        raise TailwatchError("A soak has no baseline, so it needs a run of its own, with no base.")
    fleet = run.fleet or run.project.fleet
    longest_lease = (fleet.lifetime_seconds + fleet.max_extension_seconds) * SECOND
    if sum(lengths) >= longest_lease:
        raise TailwatchError(
            f"Soaking takes {format_duration(sum(lengths))}, and a lease of {fleet.name} lasts at "
            f"most {format_duration(longest_lease)}. Raise the fleet's --max-extension."
        )
    if can_be_soak:
        context.claim.store(kind=RunKind.SOAK, base=None)


class SoakRun(Kind, name=RunKind.SOAK):
    def make_plan(self, chosen: Plan) -> Plan:
        return super().make_plan(chosen).model_copy(update={"checks_noise": False})

    def judge(self, comparison: Comparison, rounds: Sequence[Round]) -> ComparisonResult:
        if comparison.outcome.verdict is not Verdict.FAILED:
            self.record(comparison, rounds)
        return self.earlier_results(self.run).judge(comparison.outcome)

    def why_not_restart(self) -> str:
        has_rounds = self.run.comparisons.filter(rounds__isnull=False).exists()
        if has_rounds and self.context.plan.soaks:
            return "The windows that the soak had measured are kept."
        return ""

    def follow_up(self) -> None:
        run, result = self.run, self.run.outcome
        if result.error or run.branch or not run.resolved_head.on_branch:
            return
        # A limit that is still broken is not reported again.
        unfixed = unpaired_findings(run).exclude(state=FindingState.FIXED)
        reported = {m.key for each in unfixed for m in each.culprit.metrics if m.broke_limit}
        news = [m for m in result.regressions if not (m.broke_limit and m.key in reported)]
        if news and run.is_repeat:
            self._report(run, news)
        earlier = self.earlier_results(run)
        for finding in unfixed.filter(Finding.UNRESOLVED).order_by("commit__depth"):
            assert finding.comparison is not None
            if fix := earlier.recovery(finding.culprit, finding.comparison, finding.commit):
                close_finding(finding, fix)
        if news and run.cause in ALONG_THE_BRANCH:
            repeats.queue_repeat(run, run.kind, news)

    def on_end(self) -> None:
        if self.run.is_repeat and (unconfirmed := repeats.conclude_repeat(self.run)):
            self._report(unconfirmed.first_run, unconfirmed.undecided, unconfirmed)

    def record(self, comparison: Comparison, rounds: Sequence[Round]) -> None:
        if self.run.cause in ALONG_THE_BRANCH:
            self.add_to_series(comparison, rounds)

    def earlier_results(self, run: Run) -> EarlierResults:
        return EarlierResults(run, run.lease.machine_class if run.lease else None)

    def blame(self, run: Run, good: Commit, bad: Commit, metrics: list[MetricChange]) -> Culprit:
        return repeats.range_culprit(good, bad, metrics, NOT_BISECTED)

    def _report(
        self, run: Run, metrics: list[MetricChange], unconfirmed: Confirmation | None = None
    ) -> None:
        earlier, comparison = self.earlier_results(run), run.main_comparison()
        good, bad = earlier.span(repeats.largest_first(metrics)[0])
        culprit = self.blame(run, good, bad, metrics)
        culprit.unpaired = True
        if unconfirmed:
            culprit = repeats.as_unconfirmed(culprit, unconfirmed)
        # An old commit may be soaked long after the later ones whose results show its fix.
        if not earlier.recovery(culprit, comparison, bad):
            record_finding(culprit, comparison, (good, bad))
