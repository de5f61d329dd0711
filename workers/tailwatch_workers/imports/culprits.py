"""Settles at which commit each regression of an import's series began."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from tailwatch.apps.findings.models import Finding
from tailwatch.core.results.comparison import MetricChange
from tailwatch.core.stats.history.regressions import RESULTS_TO_AGREE
from tailwatch.core.stats.history.spikes import Spikes
from tailwatch.core.stats.history.step_position import Span, agree_on_places
from tailwatch_workers.imports.lines import Line


@dataclass
class Step:
    """One regression of one series."""

    line: Line
    metric: MetricChange
    costs: dict[Span, float]
    span: Span
    finding: Finding | None = None

    @property
    def index(self) -> int:
        return self.line.index_of(self.span)

    @property
    def results(self) -> int:
        return len(self.line.points) - self.index


def place_steps(
    steps: Sequence[Step], lines: Sequence[Line], findings: Sequence[Span], spikes: Spikes
) -> None:
    """Sets the `span` of each. A new one may come to have too few results, and then must wait."""
    anchors = list(findings)
    if any(step.finding is None for step in steps):
        # A step may have the same cause as jumps that so far only the newest commit shows.
        leaping = (each for each in lines if each.history.ends_in_a_leap())
        anchors += [each.span_at(len(each.points) - 1) for each in leaping]
    spans = agree_on_places([step.costs for step in steps], anchors)
    votes = Counter([*spans, *anchors])
    by_span: dict[Span, list[Step]] = {}
    for step, span in zip(steps, spans, strict=True):
        step.span = span
        by_span.setdefault(span, []).append(step)
    for own in by_span.values():
        _move_to_later_majority(own, votes, spikes)
    for step in steps:
        # One result is too little evidence to blame another commit.
        if step.finding and step.results < RESULTS_TO_AGREE:
            step.span = step.finding.last_good.depth, step.finding.commit.depth


def _move_to_later_majority(steps: Sequence[Step], votes: Counter[Span], spikes: Spikes) -> None:
    """A spike just before a step looks like its start, and only the other series can tell."""
    first = steps[0]
    later = (span for span in first.costs if span > first.span)
    majority = max(later, key=votes.__getitem__, default=first.span)
    free = [step for step in steps if majority in step.costs]
    length = first.line.index_of(majority) - first.index
    if votes[majority] > votes[first.span] and may_be_spikes(free, length, spikes):
        for step in free:
            step.span = majority


def may_be_spikes(steps: Sequence[Step], length: int, spikes: Spikes) -> bool:
    """Whether chance explains the first `length` results of these steps."""
    sizes = [step.line.history.least_harm(step.index, length) for step in steps]
    return spikes.explain(sizes, length)
