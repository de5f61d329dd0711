"""Sends load to a service that is already running.

It has no base, so it is judged and repeated as a soak is, and its scenarios may be soaks. It has
no commits either. Each run adds a Commit row, an observation, so that series and findings work.
"""

import secrets
from collections.abc import Sequence

from django.utils import timezone

from tailwatch.apps.projects.models import Commit
from tailwatch.apps.runs.models import Comparison, Run, RunKind
from tailwatch.core.results.comparison import ComparisonResult, Culprit, MetricChange
from tailwatch.core.results.rounds import Round
from tailwatch_workers.measuring.bisection import ComparisonRequest
from tailwatch_workers.runs.kinds.soak import SoakRun
from tailwatch_workers.runs.repeats import largest_first
from tailwatch_workers.runs.unpaired import EarlierResults


class ServiceRun(SoakRun, name=RunKind.SERVICE):
    needs_target_host = False

    def resolve_commits(self) -> None:
        if self.run.head:
            return
        project, now = self.run.project, timezone.now()
        with self.context.claim.writing():
            project.lock()
            last = Commit.objects.filter(project=project).order_by("depth").last()
            observation = Commit.objects.create(
                project=project,
                sha=secrets.token_hex(20),
                depth=last.depth + 1 if last else 0,
                on_branch=True,
                subject=f"Observed {now:%Y-%m-%d %H:%M} UTC",
                committed_at=now,
            )
            project.store(tip=observation)
            self.run.store(head=observation)

    def request_comparison(self, request: ComparisonRequest) -> Comparison:
        return self.add_comparison(request.purpose, None, self.run.resolved_head, request.plan)

    def judge(self, comparison: Comparison, rounds: Sequence[Round]) -> ComparisonResult:
        if version := comparison.outcome.service_version:
            Commit.objects.filter(id=comparison.head_id).update(subject=version)
        return super().judge(comparison, rounds)

    def record(self, comparison: Comparison, rounds: Sequence[Round]) -> None:
        """A repeat is recorded too, because it is an observation of its own."""
        if not self.context.plan.soaks:
            Commit.objects.filter(id=comparison.head_id).update(measured=True)
        self.add_to_series(comparison, rounds)

    def earlier_results(self, run: Run) -> EarlierResults:
        """The service runs on its own machines, so the class of the generators does not matter."""
        return EarlierResults(run, machine_class=None)

    def blame(self, run: Run, good: Commit, bad: Commit, metrics: list[MetricChange]) -> Culprit:
        metrics = largest_first(metrics)
        culprit = Culprit(commit=bad.sha, last_good=good.sha, candidates=[], metrics=metrics)
        if run.outcome.service_version == bad.subject != good.subject:
            culprit.occasion = f"in version {bad.subject}"
        else:
            culprit.occasion = f"since {bad.committed_at:%Y-%m-%d %H:%M} UTC"
        return culprit
