"""Repeats the regression of a pull request, or of a requested comparison off the branch.

It settles the verdict, but looks for no culprit and opens no finding.
"""

from tailwatch.apps.runs.models import RunKind
from tailwatch_workers.runs.kind import Kind
from tailwatch_workers.runs.profiler import Profiler
from tailwatch_workers.runs.repeats import conclude_repeat


class Rerun(Kind, name=RunKind.RERUN):
    def take_profiles(self, profiler: Profiler) -> None:
        if self.run.pull_request_id:
            profiler.explain([(self.run.main_comparison(), self.run.outcome.regressions)])

    def on_end(self) -> None:
        conclude_repeat(self.run)
