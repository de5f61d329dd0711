"""What happened along a line, other than its values: findings, tags and changes of setup."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np
from pydantic import BaseModel

from tailwatch.apps.findings.models import Finding, FindingState
from tailwatch.apps.projects.models import Commit, Project
from tailwatch.apps.series.lines import Line
from tailwatch.apps.series.renames import present_names
from tailwatch.core.metrics.names import split_name

TAGS = "refs/tags/"
# Closer than this share of the line, two marks of a kind could not be told apart on a screen.
MARK_SPACING = 1 / 200
MAX_LABELS = 3

_PAIRINGS = {"sliced": "sliced rounds", "sequential": "whole trials"}


class Mark(BaseModel):
    kind: Literal["culprit", "fix", "tag", "setup", "method"]
    depth: int
    label: str
    finding_id: int | None = None


@dataclass(frozen=True)
class Regression:
    """A finding on the watched branch, under its scenarios' present names."""

    metrics: set[tuple[str, str]]
    is_unresolved: bool
    marks: list[Mark]
    tool: str
    """Empty unless it was found in imported results."""

    def shares_tool_with(self, line: Line) -> bool:
        if self.tool:
            return self.tool == line.tool
        return not line.is_imported


def regressions(project: Project) -> list[Regression]:
    findings = project.findings.filter(branch="", on_branch=True).exclude(state=FindingState.FALSE)
    present, found = present_names(project.id), []
    for finding_id, state, metrics, depth, subject, fix_depth, fix, tool in findings.values_list(
        *("id", "state", "evidence__metrics", "commit__depth", "commit__subject"),
        *("fixed_by__depth", "fixed_by__subject", "tool"),
    ):
        marks = [Mark(kind="culprit", depth=depth, label=subject, finding_id=finding_id)]
        if fix_depth is not None:
            marks.append(Mark(kind="fix", depth=fix_depth, label=fix, finding_id=finding_id))
        keys = {
            (each["scenario"] if tool else present(each["scenario"], depth), each["metric"])
            for each in metrics
        }
        found.append(Regression(keys, state in Finding.UNRESOLVED_STATES, marks, tool))
    return found


def marks_on(project: Project, line: Line) -> list[Mark]:
    """A finding shows on every metric of its scenario, since they may explain one another."""
    if not len(line.points):
        return []
    first, last = line.points["depth"][[0, -1]].tolist()
    findings = [
        mark
        for each in regressions(project)
        if each.shares_tool_with(line) and any(_explains(key, line) for key in each.metrics)
        for mark in each.marks
        if first <= mark.depth <= last
    ]
    others = [*_tags(project, first, last), *_setup_changes(line)]
    spaced = _spaced(others, max(1, (last - first) * MARK_SPACING))
    return sorted([*findings, *spaced], key=lambda mark: mark.depth)


def _explains(key: tuple[str, str], line: Line) -> bool:
    """Whether a finding's metric is related to the line. Imported benchmarks are unrelated."""
    subjects = {split_name(name)[0] for name in (key[1], line.metric)} - {""}
    return key[0] == line.scenario and not (line.is_imported and len(subjects) > 1)


def _tags(project: Project, first: int, last: int) -> Iterator[Mark]:
    tags = project.refs.filter(name__startswith=TAGS)
    commits = Commit.objects.filter(project=project, on_branch=True, depth__range=(first, last))
    depths = dict(commits.filter(sha__in=tags.values("sha")).values_list("sha", "depth"))
    for name, sha in tags.order_by("name").values_list("name", "sha"):
        if sha in depths:
            yield Mark(kind="tag", depth=depths[sha], label=name.removeprefix(TAGS))


def _setup_changes(line: Line) -> Iterator[Mark]:
    series, depths = line.points["series"], line.points["depth"]
    for index in np.flatnonzero(np.diff(series)) + 1:
        before, now = line.series[series[index - 1]], line.series[series[index]]
        new_method = before.method != now.method
        if new_method:
            age = "new" if now.method > before.method else "earlier"
            yield Mark(kind="method", depth=int(depths[index]), label=f"{age} measuring method")
        for differs, label in (
            (before.machine_class != now.machine_class, "new machine"),
            (before.workload != now.workload, "new workload"),
            # A method may pair the sides differently, which its own mark covers.
            (before.pairing != now.pairing and not new_method, _PAIRINGS[now.pairing]),
        ):
            if differs:
                yield Mark(kind="setup", depth=int(depths[index]), label=label)


def _spaced(marks: list[Mark], spacing: float) -> Iterator[Mark]:
    crowds: dict[tuple[str, float], list[Mark]] = {}
    for mark in sorted(marks, key=lambda mark: mark.depth):
        crowds.setdefault((mark.kind, mark.depth // spacing), []).append(mark)
    for crowd in crowds.values():
        labels = list(dict.fromkeys(mark.label for mark in crowd))
        more = f" and {len(labels) - MAX_LABELS} more" if len(labels) > MAX_LABELS else ""
        yield crowd[0].model_copy(update={"label": ", ".join(labels[:MAX_LABELS]) + more})
