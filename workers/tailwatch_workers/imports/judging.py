"""Findings in imported series, which answer only to their own past. Call it in a transaction."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property

import numpy as np
from django.utils import timezone

from tailwatch.alerts.routing import announce_finding
from tailwatch.findings.models import EntryKind, Finding, FindingState
from tailwatch.findings.recording import close_finding
from tailwatch.imports.models import Import
from tailwatch.projects.models import Commit
from tailwatch.results.comparison import Culprit, MetricChange
from tailwatch.results.metrics import metric_named
from tailwatch.results.units import Unit
from tailwatch.series.columns import Points, read_points
from tailwatch.series.models import Series
from tailwatch.stats.histories import History, Known
from tailwatch.stats.shifts import Shift
from tailwatch.stats.verdict import Rule, Verdict

# A change is news within so many of its series' newest results. Its commit must be recent too,
# by date or by place, since an archive that is imported file by file is always at its newest.
NEWS_RESULTS = 30
NEWS_COMMITS = 30
NEWS_AGE = timedelta(days=30)
MAX_ALERTS = 3
# A threshold that suits a latency would let one request in twenty fail unnoticed.
MAX_POINTS_THRESHOLD = 0.01

NOT_MEASURED_AGAIN = "Imported, and not measured again."
NOT_BISECTED = "No result was imported for the commits in between."


@dataclass(frozen=True)
class _Line:
    series: Series
    points: Points

    @cached_property
    def rule(self) -> Rule:
        metric, threshold = metric_named(self.series.metric), self.series.threshold or 0
        is_fraction = metric.unit is Unit.FRACTION
        return metric.rule(min(threshold, MAX_POINTS_THRESHOLD) if is_fraction else threshold)

    @cached_property
    def history(self) -> History:
        return History(self.points["value"], self.rule)

    def place_of(self, commit: Commit) -> int:
        return int(np.searchsorted(self.points["depth"], commit.depth))

    def commit_at(self, index: int) -> Commit:
        return Commit.objects.get(id=self.points["commit"][index])

    def known(self, finding: Finding, was: MetricChange) -> Known:
        fixed = self.place_of(finding.fixed_by) if finding.fixed_by else None
        return Known(self.place_of(finding.commit), was.base or 0, was.head or 0, fixed)

    def change(self, shift: Shift) -> MetricChange:
        sized = self.rule.in_points or shift.before
        size = {"change": shift.change, "low": shift.low, "high": shift.high} if sized else {}
        return MetricChange(
            scenario=self.series.scenario,
            metric=self.series.metric,
            unit=metric_named(self.series.metric).unit,
            verdict=Verdict.REGRESSED,
            pairing="sequential",
            rounds=0,
            base=shift.before,
            head=shift.after,
            threshold=self.rule.threshold,
            note=NOT_MEASURED_AGAIN,
            **size,
        )


def judge_series(source: Import, changed: Sequence[Series], branch: Sequence[str]) -> None:
    """`branch` holds the watched branch's hashes, oldest first."""
    groups: dict[tuple[str, str], list[Series]] = {}
    for series in changed:
        if series.threshold:
            groups.setdefault((series.scenario, series.tool), []).append(series)
    news = [
        finding
        for (scenario, tool), own in groups.items()
        for finding in _Judge(source, scenario, tool, branch).judge(own)
    ]
    news.sort(key=lambda finding: (-finding.commit.depth, -_size(finding.culprit.metrics[0])))
    for finding in [] if source.silent else news[:MAX_ALERTS]:
        finding.silent = False
        finding.save(update_fields=["silent"])
        announce_finding(finding)


def _size(metric: MetricChange) -> float:
    return np.inf if metric.change is None else abs(metric.change)


class _Judge:
    """Of one scenario and tool, whose metrics share a finding where they changed together."""

    def __init__(self, source: Import, scenario: str, tool: str, branch: Sequence[str]) -> None:
        self._source, self._scenario, self._tool, self._branch = source, scenario, tool, branch
        findings = source.project.findings.filter(
            tool=tool, on_branch=True, evidence__metrics__0__scenario=scenario
        )
        self._findings = list(findings.select_related("commit", "last_good", "fixed_by"))
        self._lines: dict[str, _Line] = {}

    def judge(self, changed: Sequence[Series]) -> list[Finding]:
        """Returns the findings that it opened, where they are news."""
        told: dict[str, list[tuple[Finding, MetricChange]]] = {}
        for finding in self._findings:
            for was in finding.culprit.metrics:
                told.setdefault(was.metric, []).append((finding, was))
        spans: dict[tuple[Commit, Commit], list[MetricChange]] = {}
        recent = set()
        for series in changed:
            line = self._line(series)
            known = [line.known(*each) for each in told.get(series.metric, [])]
            for shift in line.history.regressions(known):
                span = line.commit_at(shift.index - 1), line.commit_at(shift.index)
                spans.setdefault(span, []).append(line.change(shift))
                if len(line.points) - shift.index <= NEWS_RESULTS and self._is_recent(span[1]):
                    recent.add(span)
        opened = {span: self._record(*span, metrics) for span, metrics in spans.items()}
        for finding in self._findings:
            if finding.state in Finding.UNRESOLVED_STATES and (fix := self._fix_of(finding)):
                close_finding(finding, fix)
                finding.state = FindingState.FIXED
        return [
            finding
            for span, finding in opened.items()
            if finding and span in recent and finding.state == FindingState.OPEN
        ]

    def _line(self, series: Series) -> _Line:
        if series.metric not in self._lines:
            self._lines[series.metric] = _Line(series, read_points(series.project_id, [series.id]))
        return self._lines[series.metric]

    def _is_recent(self, commit: Commit) -> bool:
        is_near_tip = len(self._branch) - commit.depth <= NEWS_COMMITS
        return is_near_tip or timezone.now() - commit.committed_at < NEWS_AGE

    def _record(self, good: Commit, bad: Commit, metrics: list[MetricChange]) -> Finding | None:
        """None where the commits have a finding already, which then gains these metrics."""
        candidates = list(self._branch[good.depth + 1 : bad.depth + 1])
        culprit = Culprit(
            commit=bad.sha,
            subject=bad.subject,
            last_good=good.sha,
            candidates=candidates,
            reason=NOT_BISECTED if len(candidates) > 1 else "",
            metrics=sorted(metrics, key=_size, reverse=True),
            unpaired=True,
        )
        for known in self._findings:
            if known.last_good.depth < bad.depth and good.depth < known.commit.depth:
                both = culprit.together_with(known.culprit).metrics
                merged = known.culprit.model_copy(update={"metrics": both})
                known.evidence = merged.model_dump(mode="json")
                known.save(update_fields=["evidence"])
                announce_finding(known)
                return None
        finding = self._source.project.findings.create(
            commit=bad,
            last_good=good,
            source=self._source,
            tool=self._tool,
            evidence=culprit.model_dump(mode="json"),
            silent=True,
        )
        finding.history.create(kind=EntryKind.STATE, value=FindingState.OPEN)
        self._findings.append(finding)
        return finding

    def _fix_of(self, finding: Finding) -> Commit | None:
        """The commit by which every one of its metrics is back."""
        fixes = []
        for was in finding.culprit.metrics:
            line = self._lines.get(was.metric) or self._line(
                self._source.project.series.get(
                    scenario=self._scenario,
                    tool=self._tool,
                    metric=was.metric,
                    threshold__isnull=False,
                )
            )
            index = line.history.recovery(line.known(finding, was))
            if index is None:
                return None
            fixes.append((line.points["depth"][index], line, index))
        _, line, index = max(fixes, key=lambda fix: fix[0])
        return line.commit_at(index)
