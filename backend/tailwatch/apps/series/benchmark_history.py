"""Carries a benchmark's series and findings over from its short name to its full one.

Results have only the short name where the output did not tell the package or file, and where an
earlier version of Tailwatch stored them. Call this in a transaction.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping

from django.db.models import QuerySet

from tailwatch.apps.findings.models import Finding
from tailwatch.apps.projects.models import Commit
from tailwatch.apps.series.models import Point, Series
from tailwatch.apps.series.renames import move_points, present_names
from tailwatch.core.metrics.benchmark_names import short_name
from tailwatch.core.metrics.names import split_name

# Whether Go's GOMAXPROCS was left on a short name depended on the other benchmarks.
_GO_SUFFIX = re.compile(r"^(Benchmark.*)-\d{1,3}$")


def join_short_names(
    series: QuerySet[Series], findings: QuerySet[Finding], commit: Commit, metrics: Collection[str]
) -> list[str]:
    """`series` are one scenario's, and `metrics` those that `commit` has in it.

    Returns the short names that it left alone, as they could be several benchmarks'.
    """
    present = _benchmarks(metrics)
    if all(short_name(each) == each for each in present):
        return []
    stored = _benchmarks(series.values_list("metric", flat=True))
    orphans = {each for each in stored - present if short_name(each) == each}
    candidates = {old: found for old, found in _full_names(orphans, present).items() if found}
    if not candidates:
        return []
    commit.project.lock()
    at_commit = Point.objects.filter(series__in=series, commit=commit)
    proven = _benchmarks(at_commit.values_list("series__metric", flat=True))
    rivals = _full_names(candidates.keys() - proven, stored | present)
    names = _chosen({old: rivals.get(old, found) for old, found in candidates.items()}, present)
    for each in series.all():
        if (metric := _renamed(each.metric, names)) != each.metric:
            move_points(each, each.points.all(), metric=metric)
    if names:
        _rename_in_findings(findings, series[0], names)
    return sorted(old for old, found in candidates.items() if old not in names and found - stored)


def _benchmarks(metrics: Iterable[str]) -> set[str]:
    return {split_name(each)[0] for each in metrics}


def _full_names(orphans: Iterable[str], benchmarks: Iterable[str]) -> dict[str, set[str]]:
    """For each short name, the full names that it may stand for."""
    exact: dict[str, set[str]] = {}
    with_suffix: dict[str, set[str]] = {}
    for each in benchmarks:
        if (short := short_name(each)) != each:
            exact.setdefault(short, set()).add(each)
            # At the end of a function's own name, the suffix tells a run of `-cpu` from the others.
            if "/" in short:
                with_suffix.setdefault(_GO_SUFFIX.sub(r"\1", short), set()).add(each)
    orphans = set(orphans)
    found = {}
    for old in orphans:
        near = with_suffix.get(old) or exact.get(_GO_SUFFIX.sub(r"\1", old), set())
        found[old] = exact.get(old) or {each for each in near if short_name(each) not in orphans}
    claims = Counter(each for names in found.values() for each in names)
    return {old: {each for each in names if claims[each] == 1} for old, names in found.items()}


def _chosen(candidates: Mapping[str, set[str]], present: Collection[str]) -> dict[str, str]:
    """Of several candidates, picks the one whose package or file had the other short names."""
    known = {_qualifier(each) for found in candidates.values() if len(found) == 1 for each in found}
    # Two Rust files' benchmarks of one name were stored as their median, which is neither's.
    known = {each for each in known if not each.endswith(".rs::")}
    chosen = {}
    for old, found in candidates.items():
        likely = found if len(found) == 1 else {each for each in found if _qualifier(each) in known}
        if len(likely) == 1 and (full_name := min(likely)) in present:
            chosen[old] = full_name
    return chosen


def _qualifier(benchmark: str) -> str:
    return benchmark.removesuffix(short_name(benchmark))


def _renamed(metric: str, names: Mapping[str, str]) -> str:
    benchmark, plain = split_name(metric)
    return f"{names[benchmark]}.{plain}" if benchmark in names else metric


def _rename_in_findings(
    findings: QuerySet[Finding], series: Series, names: Mapping[str, str]
) -> None:
    present = present_names(series.project_id)
    for finding in findings.select_for_update(of=["self"], no_key=True).select_related("commit"):
        culprit = finding.culprit
        for change in (*culprit.metrics, *culprit.whole_trials):
            if series.scenario in (change.scenario, present(change.scenario, finding.commit.depth)):
                change.metric = _renamed(change.metric, names)
        if culprit != finding.culprit:
            finding.evidence = culprit.model_dump(mode="json")
            finding.save(update_fields=["evidence"])
