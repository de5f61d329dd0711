"""Takes the profiles that somebody requested of another run's comparison. It judges nothing."""

from tailwatch.apps.runs.models import RunKind
from tailwatch.core.formats.stacks import ProfileError
from tailwatch.core.results.comparison import ComparisonResult
from tailwatch_workers.measuring.common.errors import CommitError
from tailwatch_workers.runs.kind import Kind
from tailwatch_workers.runs.profiler import Profiler


class ProfileRun(Kind, name=RunKind.PROFILE):
    def next_comparison(self) -> None:
        return None

    def take_profiles(self, profiler: Profiler) -> None:
        run = self.run
        for row in run.profiles.filter(summary__isnull=True, error=""):
            profiler.dependencies.while_waiting()
            try:
                profiler.take(row, may_overrun=True)
            except (ProfileError, CommitError) as error:
                profiler.give_up(row, str(error))
        rows = list(run.profiles.defer("stacks"))
        base, head = run.resolved_base.sha, run.resolved_head.sha
        if taken := [row.outcome for row in rows if row.summary]:
            result = ComparisonResult(base=base, head=head, verdict=None).explained_by(taken)
        else:
            result = ComparisonResult.failure(base, head, rows[0].error)
        self.context.claim.store(result=result.model_dump(mode="json"))
