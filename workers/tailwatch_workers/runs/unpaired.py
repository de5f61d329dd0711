"""Soaks and running services have no baseline. They answer to limits and to earlier results."""

from dataclasses import dataclass

import numpy as np
from django.db.models import QuerySet

from tailwatch.adapters.git.repository import Repository
from tailwatch.apps.findings.models import Finding, FindingState
from tailwatch.apps.projects.models import Commit
from tailwatch.apps.runs.models import Comparison, ComparisonPurpose, Run, RunCause, RunKind
from tailwatch.apps.series.models import Point
from tailwatch.apps.triage.lifecycle import close_finding, record_finding
from tailwatch.core.metrics.names import metric_named
from tailwatch.core.results.comparison import ComparisonResult, Culprit, MetricChange, MetricValue
from tailwatch.core.stats.history.recovery import Known, Recovery
from tailwatch.core.stats.history.shifts import Shift, find_shift
from tailwatch.core.verdict import Verdict
from tailwatch_workers.measuring.common.plan import Plan

MAX_HISTORY = 200
# As with the alert, one good result could be luck.
RESULTS_TO_RECOVER = 2
NOT_BISECTED = "A soak takes too long to bisect."

_ALERTING = (RunCause.PUSH, RunCause.SCHEDULE, RunCause.MANUAL, RunCause.BACKFILL)


def is_unpaired(run: Run) -> bool:
    return run.project.is_service or Plan.model_validate(run.plan).soaks


def against_history(run: Run, result: ComparisonResult) -> ComparisonResult:
    """With a regression for each watched metric that has left its level."""
    if result.error:
        return result
    metrics = {each.key: each for each in result.metrics}
    for value in result.values:
        line = _Line.of(run, value.scenario, value.metric, result.method)
        known = metrics.get(line.key)
        if not (known and known.broke_limit) and (shift := line.shift(value.value)):
            metrics[line.key] = _as_change(run, value, shift)
    shifted = any(each.verdict is Verdict.REGRESSED for each in metrics.values())
    verdict = Verdict.REGRESSED if shifted else result.verdict
    return result.model_copy(update={"metrics": list(metrics.values()), "verdict": verdict})


def follow_up_unpaired(run: Run, repository: Repository | None) -> list[MetricChange]:
    """Opens and closes findings. Returns the regressions that have yet to be repeated."""
    assert run.head is not None
    result = ComparisonResult.model_validate(run.result)
    if result.error or run.branch or not run.head.on_branch:
        return []
    # A broken limit stays broken, which is no news.
    reported = {m.key for each in _standing(run) for m in each.culprit.metrics if m.broke_limit}
    news = [m for m in result.regressions if not (m.broke_limit and m.key in reported)]
    if news and run.kind == RunKind.CONFIRMATION:
        _record(run, news, repository)
    for finding in _standing(run).filter(Finding.UNRESOLVED).order_by("commit__depth"):
        assert finding.comparison is not None
        if fixed_by := _recovery(run, finding.culprit, finding.comparison, finding.commit):
            close_finding(finding, fixed_by)
    return news if run.cause in _ALERTING else []


def _findings(run: Run) -> QuerySet[Finding]:
    measured = run.project.findings.filter(Finding.MEASURED)
    return measured.filter(branch="", on_branch=True, evidence__unpaired=True)


def _standing(run: Run) -> QuerySet[Finding]:
    return _findings(run).exclude(state=FindingState.FIXED)


@dataclass(frozen=True)
class _Line:
    """One metric of a run's scenario, with the results that it can be set beside."""

    run: Run
    scenario: str
    metric: str
    points: QuerySet[Point]

    @classmethod
    def of(cls, run: Run, scenario: str, metric: str, method: int | None) -> "_Line":
        """With no `method`, the results of every method."""
        workload = Plan.model_validate(run.plan).scenarios[scenario].workload_hash()
        series = run.project.series.filter(scenario=scenario, metric=metric, workload=workload)
        if method is not None:
            series = series.filter(method=method)
        # A service's machines are its own, whatever class the generators are of.
        if run.lease and not run.project.is_service:
            series = series.filter(machine_class=run.lease.machine_class)
        points = Point.objects.filter(series__in=series, commit__on_branch=True)
        return cls(run, scenario, metric, points.select_related("commit").order_by("-depth"))

    @property
    def key(self) -> str:
        return f"{self.scenario}/{self.metric}"

    @property
    def first_run(self) -> Run:
        repeated = self.run.parent if self.run.kind == RunKind.CONFIRMATION else None
        return repeated or self.run

    def history(self) -> list[Point]:
        """Oldest first, and only since the last change that a finding tells of."""
        assert self.first_run.head is not None
        told = _findings(self.run)
        own = [each for each in told if self.key in {m.key for m in each.culprit.metrics}]
        since = max(((each.fixed_by or each.commit).depth for each in own), default=0)
        earlier = self.points.filter(depth__gte=since, depth__lt=self.first_run.head.depth)
        return list(earlier[:MAX_HISTORY])[::-1]

    def shift(self, value: float) -> Shift | None:
        rule = Plan.model_validate(self.run.plan).scenarios[self.scenario].watch.rules()
        if self.metric not in rule:
            return None
        latest = [value]
        if self.first_run != self.run:
            first = ComparisonResult.model_validate(self.first_run.result).values
            latest[:0] = [
                v.value for v in first if (v.scenario, v.metric) == (self.scenario, self.metric)
            ]
        return find_shift([point.value for point in self.history()], latest, rule[self.metric])

    def span(self, result: ComparisonResult, change: MetricChange) -> tuple[Commit, Commit]:
        """The last good result's commit, and the first bad one's."""
        assert self.first_run.head is not None
        commits = [*(point.commit for point in self.history()), self.first_run.head]
        own = (v for v in result.values if (v.scenario, v.metric) == (self.scenario, self.metric))
        shift = None if change.broke_limit else self.shift(next(own).value)
        index = min(shift.index, len(commits) - 1) if shift else len(commits) - 1
        return commits[max(0, index - 1)], commits[index]


def _as_change(run: Run, value: MetricValue, shift: Shift) -> MetricChange:
    rule = Plan.model_validate(run.plan).scenarios[value.scenario].watch.rules()[value.metric]
    # A rise from zero has no relative size.
    is_sized = rule.in_points or shift.before
    size = {"change": shift.change, "low": shift.low, "high": shift.high} if is_sized else {}
    return MetricChange(
        **value.model_dump(include={"scenario", "metric", "unit", "rounds"}) | size,
        verdict=Verdict.REGRESSED,
        pairing="sequential",
        base=shift.before,
        head=shift.after,
        threshold=rule.threshold,
        max=rule.maximum,
        min=rule.minimum,
        note="Against earlier results, not a baseline that was measured beside it.",
    )


def unpaired_culprit(run: Run, news: list[MetricChange]) -> tuple[Culprit, Commit, Commit]:
    """A culprit with no candidates yet, the last good commit, and the first bad one."""
    result = ComparisonResult.model_validate(run.result)
    metrics = sorted(news, key=lambda metric: -abs(metric.change or 0))
    line = _Line.of(run, metrics[0].scenario, metrics[0].metric, result.method)
    good, bad = line.span(result, metrics[0])
    culprit = Culprit(
        commit=bad.sha, last_good=good.sha, candidates=[], metrics=metrics, unpaired=True
    )
    if run.project.is_service:
        is_new = result.service_version == bad.subject != good.subject
        when = f"since {bad.committed_at:%Y-%m-%d %H:%M} UTC"
        culprit.occasion = f"in version {bad.subject}" if is_new else when
    return culprit, good, bad


def _record(run: Run, news: list[MetricChange], repository: Repository | None) -> None:
    culprit, good, bad = unpaired_culprit(run, news)
    if repository and good != bad:
        culprit.candidates = repository.path_between(good.sha, bad.sha)[1:]
        culprit.reason = NOT_BISECTED if len(culprit.candidates) > 1 else ""
    comparison = run.comparisons.get(purpose=ComparisonPurpose.MAIN)
    if not has_recovered_since(run, culprit, comparison, bad):
        record_finding(culprit, comparison, (good, bad))


def has_recovered_since(run: Run, culprit: Culprit, evidence: Comparison, commit: Commit) -> bool:
    """An old commit may be soaked long after the later ones whose results show its fix."""
    return _recovery(run, culprit, evidence, commit) is not None


def _recovery(run: Run, culprit: Culprit, evidence: Comparison, commit: Commit) -> Commit | None:
    """The first of the latest results, if all of them are good in each of its metrics."""
    scenarios, since = Plan.model_validate(run.plan).scenarios, None
    for was in culprit.metrics:
        if was.scenario not in scenarios:
            return None
        # A limit holds for any method, but a level only for the one that measured it.
        method = None if was.base is None else evidence.outcome.method
        line = _Line.of(run, was.scenario, was.metric, method)
        latest = list(line.points.filter(depth__gt=commit.depth)[:RESULTS_TO_RECOVER])
        if len(latest) < RESULTS_TO_RECOVER or not _are_good(latest, was, commit, line):
            return None
        since = latest[-1].commit
    return since


def _are_good(points: list[Point], was: MetricChange, commit: Commit, line: _Line) -> bool:
    rule = metric_named(was.metric).rule(was.threshold, was.max, was.min)
    if was.base is None or was.head is None:
        return all(rule.allows(point.value) for point in points)
    real = _findings(line.run).exclude(state=FindingState.FALSE).exclude(commit=commit)
    others = [
        Known(each.commit.depth, m.base, m.head, each.fixed_by.depth if each.fixed_by else None)
        for each in real
        for m in each.culprit.metrics
        if m.key == was.key and m.base is not None and m.head is not None
    ]
    values = np.array(line.points.values_list("value", flat=True)[:MAX_HISTORY])
    recovery = Recovery(Known(commit.depth, was.base, was.head), others, rule, values)
    return all(recovery.holds_at(point.depth, point.value) for point in points)
