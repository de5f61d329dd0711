"""Whether a run's repeats confirm or clear the regressions that it saw."""

from dataclasses import dataclass
from typing import Literal

from tailwatch.apps.projects.public import for_public
from tailwatch.apps.runs.models import REPEATS, Run, RunState
from tailwatch.core.results.comparison import ComparisonResult, MetricChange
from tailwatch.core.spec.scenario import Scenario
from tailwatch.core.verdict import Verdict, overall

# Each takes a new lease. If three machines cannot decide it, a person should hear of it.
MAX_REPEATS = 3

ConfirmationState = Literal["pending", "confirmed", "cleared", "unconfirmed"]


@dataclass(frozen=True)
class Confirmation:
    repeats: list[Run]
    """Oldest first."""
    first_run: Run
    confirmed: list[MetricChange]
    """As the repeats measured them."""
    undecided: list[MetricChange]
    """The regressions that no repeat has confirmed or cleared, as they were first seen."""
    settled: list[MetricChange]
    """Every other watched metric, as it was last measured."""

    @property
    def last_repeat(self) -> Run:
        return self.repeats[-1]

    @property
    def state(self) -> ConfirmationState:
        if self.last_repeat.state not in Run.ENDED:
            return "pending"
        if self.confirmed:
            return "confirmed"
        return "unconfirmed" if self.undecided else "cleared"

    @property
    def result(self) -> ComparisonResult:
        """The first result, corrected by the repeats. An undecided regression is suspect."""
        doubt = {"verdict": Verdict.INCONCLUSIVE, "suspect": True, "note": self.reason}
        metrics = [each.model_copy(update=doubt) for each in self.undecided] + self.settled
        verdict = overall(each.verdict for each in metrics) if metrics else None
        suspect = verdict is Verdict.INCONCLUSIVE and any(each.suspect for each in metrics)
        changes = {"metrics": metrics, "verdict": verdict, "suspect": suspect}
        return self.first_run.outcome.model_copy(update=changes)

    @property
    def summary(self) -> str:
        if self.state == "pending":
            return "It looks slower. Measuring again to confirm that."
        if self.state == "unconfirmed":
            return f"Unconfirmed: {self.undecided[0].headline()}. {self.reason}"
        return self.result.sentence()

    @property
    def reason(self) -> str:
        """Why regressions are undecided. The public may read it."""
        last, count = self.last_repeat, len(self.repeats)
        if not self.undecided or last.state not in Run.ENDED:
            return ""
        if last.state == RunState.CANCELLED:
            return "Its repeat was cancelled."
        result = for_public(last.outcome)
        tries = "Its repeat" if count == 1 else f"{count} repeats"
        lead = f"{tries} could neither confirm nor clear it."
        if result.error:
            return f"{lead} Run {last.id} failed: {result.sentence()}"
        keys = {each.key for each in self.undecided}
        notes = (each.note for each in result.metrics if each.key in keys and each.note)
        return f"{lead} {next(notes, '')}".strip()


def confirmation_of(run: Run) -> Confirmation | None:
    """None if the run was not repeated. For a repeat, the confirmation of its parent."""
    first = run.parent if run.is_repeat else run
    if first is None or not first.result:
        return None
    repeats = list(first.follow_ups.filter(kind__in=REPEATS).order_by("id"))
    if not repeats:
        return None
    result = first.outcome
    latest = {each.key: each for each in result.metrics}
    repeated = _repeated(result.regressions, repeats[0])
    undecided = {each.key: each for each in repeated}
    for repeat in repeats:
        if repeat.state not in (RunState.FINISHED, RunState.FAILED):
            continue
        again = repeat.outcome
        metrics = {each.key: each for each in again.metrics}
        for key in (each.key for each in repeated if _decides(again, each)):
            undecided.pop(key, None)
            if key in metrics:
                latest[key] = metrics[key]
            else:
                latest.pop(key, None)
    settled = [each for key, each in latest.items() if key not in undecided]
    keys = {each.key for each in repeated}
    confirmed = [m for m in settled if m.key in keys and m.verdict is Verdict.REGRESSED]
    return Confirmation(repeats, first, confirmed, list(undecided.values()), settled)


def _repeated(regressions: list[MetricChange], repeat: Run) -> list[MetricChange]:
    """A broken limit that a finding already reports is not repeated."""
    assert repeat.plan is not None
    watched = {
        f"{name}/{metric}"
        for name, scenario in repeat.plan["scenarios"].items()
        for metric in Scenario.model_validate(scenario).watch.root
    }
    return [each for each in regressions if each.key in watched]


def _decides(repeat: ComparisonResult, was: MetricChange) -> bool:
    if repeat.error:
        return False
    if repeat.base is None and not was.broke_limit:
        # An unpaired run is judged against earlier results, so any measured value decides it.
        return any((v.scenario, v.metric) == (was.scenario, was.metric) for v in repeat.values)
    verdicts = {each.key: each.verdict for each in repeat.metrics}
    return verdicts.get(was.key) in (Verdict.REGRESSED, Verdict.IMPROVED, Verdict.UNCHANGED)
