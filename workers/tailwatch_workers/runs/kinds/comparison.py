"""Head against a base: the run that a push, a pull request, a schedule or a person asks for."""

from collections.abc import Sequence

from tailwatch.apps.projects.models import Commit
from tailwatch.apps.runs.baselines import ALONG_THE_BRANCH
from tailwatch.apps.runs.models import Comparison, ComparisonPurpose, RunCause, RunKind
from tailwatch.core.results.comparison import ComparisonResult
from tailwatch.core.results.rounds import Round
from tailwatch.core.verdict import Verdict
from tailwatch_workers.measuring.common.plan import Plan
from tailwatch_workers.runs import bases, changed_work
from tailwatch_workers.runs.kind import Kind
from tailwatch_workers.runs.rechecks import recheck_improvements, reported_limits
from tailwatch_workers.runs.repeats import queue_repeat


class ComparisonRun(Kind, name=RunKind.COMPARISON):
    def make_plan(self, chosen: Plan) -> Plan:
        base = self.run.base or bases.choose_base(self.context)
        kind = RunKind.COMPARISON if base else RunKind.MEASUREMENT
        self.context.claim.store(base=base, kind=kind)
        return super().make_plan(chosen)

    def extra_comparison(self) -> Comparison | None:
        other = changed_work.next_base_to_try(self.run, self.context.repository)
        if other is None:
            return None
        self.context.report(f"Head's responses differ, so it is compared with {other.short} too")
        head = self.run.resolved_head
        return self.add_comparison(ComparisonPurpose.SET_ASIDE, other, head, self.context.plan)

    def review(self, comparison: Comparison) -> None:
        """Takes a base that suits head better, or replaces one that does not build or start."""
        base, is_main = comparison.base, comparison.purpose == ComparisonPurpose.MAIN
        base_failed = base is not None and comparison.outcome.failed_commit == base.sha
        if comparison.purpose == ComparisonPurpose.SET_ASIDE:
            changed_work.adopt_if_alike(self.run, comparison, self.context.repository)
        elif is_main and base_failed and bases.chooses_its_base(self.run):
            bases.replace_base(self.context, comparison)

    def judge(self, comparison: Comparison, rounds: Sequence[Round]) -> ComparisonResult:
        run, result = self.run, comparison.outcome
        result.warnings += bases.base_warnings(run)
        if run.cause not in ALONG_THE_BRANCH or run.base_ref:
            return result
        in_doubt = result.suspect and run.base is not None
        run.store(head_in_doubt=in_doubt, changed_work=changed_work.only_changed_work(result))
        # Later runs choose their base among the commits that are marked as measured.
        commits = Commit.objects.filter(id__in=[run.base_id, run.head_id])
        if run.changed_work:
            commits.update(measured=True)
        if result.verdict is not Verdict.FAILED:
            passed = commits.exclude(id=comparison.head_id) if in_doubt else commits
            passed.update(measured=True)
            self.add_to_series(comparison, rounds)
        return result

    def follow_up(self) -> None:
        run, regressions = self.run, self.run.outcome.regressions
        changed_work.announce_changed_work(run, self.context.repository)
        if run.pull_request_id or not self.context.is_along_its_branch():
            # Another CI system may gate on a requested run, as a merge does on a pull request.
            if run.cause in (RunCause.PULL_REQUEST, RunCause.MANUAL) and regressions:
                queue_repeat(run, RunKind.RERUN, regressions)
            return
        reported = reported_limits(run)
        if news := [m for m in regressions if m.beyond_threshold or m.key not in reported]:
            neighbours = run.resolved_head.depth - run.resolved_base.depth == 1
            queue_repeat(run, RunKind.CONFIRMATION if neighbours else RunKind.BISECTION, news)
        recheck_improvements(run, self.context.repository)
