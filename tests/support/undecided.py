"""Makes chosen comparisons of a `Team` end undecided, or fail for the fleet's reasons."""

from tailwatch.apps.runs.models import Comparison
from tailwatch.core.errors import TailwatchError
from tailwatch.core.verdict import Verdict
from tailwatch_workers.runs.steps import measure

NOTE = "The machine was busy, so raise the budget."


class Outcomes:
    """`script(comparison)` gives `suspect`, `inconclusive`, `fails`, or None for the truth."""

    def __init__(self, monkeypatch):
        self.script = lambda comparison: None
        self._summarize = measure.summarize
        monkeypatch.setattr(measure, "summarize", self._scripted)

    def of_first_runs(self, outcome):
        self.script = lambda comparison: None if comparison.run.parent_id else outcome

    def of_repeats(self, *outcomes):
        """One for each repeat in turn. Later repeats tell the truth."""
        left = list(outcomes)
        self.script = lambda each: left.pop(0) if left and each.run.is_repeat else None

    def _scripted(self, *given):
        result = self._summarize(*given)
        unfinished = Comparison.objects.filter(result__isnull=True, run__state="measuring")
        comparison = unfinished.latest("id")
        outcome = self.script(comparison) if comparison.purpose != "noise_check" else None
        if outcome == "fails":
            raise TailwatchError("The host 192.0.2.1 has no free ports.")
        if outcome is None:
            return result
        undecided = {"verdict": Verdict.INCONCLUSIVE, "suspect": outcome == "suspect"}
        metrics = [each.model_copy(update=undecided | {"note": NOTE}) for each in result.metrics]
        return result.model_copy(update=undecided | {"metrics": metrics})
