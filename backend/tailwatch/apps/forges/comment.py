"""A pull request's comment, in Markdown. Names stand in code spans, where nothing is markup."""

import re

from tailwatch.apps.forges.check_status import CheckStatus
from tailwatch.apps.forges.models import PullRequest
from tailwatch.apps.profiles.models import summaries_of
from tailwatch.core.metrics.definitions import METRICS
from tailwatch.core.metrics.names import metric_named
from tailwatch.core.results.comparison import MetricChange
from tailwatch.core.verdict import Verdict

# With the longest names, this keeps below GitHub's 65,536.
MAX_ROWS = 50
MAX_PROFILES, MAX_PROFILE_CHARS = 2, 1000
MAX_NOTES = 5

_WHY_NOT_PASSED = {
    "suspect": "It does not pass: a metric is undecided, and may well be worse than its threshold.",
    "unconfirmed": "It does not pass: it regressed once, and no repeat confirmed or cleared that.",
}

_ORDER = [
    *(Verdict.REGRESSED, Verdict.FAILED, Verdict.IMPROVED),
    *(Verdict.INCONCLUSIVE, Verdict.UNCHANGED),
]


def marker_of(pull: PullRequest) -> str:
    return f"<!-- tailwatch {pull.marker.hex} -->"


def comment_for(pull: PullRequest, check: CheckStatus) -> str:
    run, lines = check.run, [marker_of(pull), f"### Tailwatch: {_title(check)}", ""]
    against = f" against its merge base {run.base.short}" if run and run.base else ""
    link = f" [See the run]({run.url})." if run else ""
    subject = "The merge queue's commit" if pull.queue_ref else "Commit"
    lines += [f"{subject} {pull.head_sha[:10]}{against}.{link}", ""]
    if check.state in ("pending", "failed") or not check.metrics:
        return "\n".join([*lines, code(check.summary)])
    metrics = sorted(check.metrics, key=_rank)
    lines += ["| Scenario | Metric | Verdict | Change (95% interval) | Before → after |"]
    lines += ["|---|---|---|---|---|", *map(_row, metrics[:MAX_ROWS])]
    if len(metrics) > MAX_ROWS:
        lines += ["", f"And {len(metrics) - MAX_ROWS} more metrics."]
    if why := _WHY_NOT_PASSED.get(check.state):
        lines += ["", why]
    undecided = [each for each in metrics if each.verdict is Verdict.INCONCLUSIVE and each.note]
    for metric in undecided[:MAX_NOTES]:
        lines += ["", f"{code(metric.scenario)}, {_label(metric.metric)}: {code(metric.note)}"]
    if check.state == "regressed":
        lines += ["", "A second, separate measurement confirmed each regression."]
        for comparison in run.comparisons.all() if run else ():
            for profile in summaries_of(comparison)[:MAX_PROFILES]:
                lines += ["", code(profile.sentence(), MAX_PROFILE_CHARS)]
    return "\n".join(lines)


def code(text: str, limit: int = 500) -> str:
    line = " ".join(text.split())[:limit]
    fence = "`" * (max(map(len, re.findall("`+", line)), default=0) + 1)
    return f"{fence} {line} {fence}"


def _rank(metric: MetricChange) -> tuple[int, bool]:
    """A suspect metric comes just after the regressions, so that a long table never omits it."""
    return _ORDER.index(Verdict.REGRESSED if metric.suspect else metric.verdict), metric.suspect


def _title(check: CheckStatus) -> str:
    verdicts = {metric.verdict for metric in check.metrics}
    if check.state != "passed":
        titles = {"pending": "not yet measured", "failed": "not measured"}
        return titles.get(check.state, check.state)
    if Verdict.IMPROVED in verdicts:
        return "improved"
    if Verdict.INCONCLUSIVE in verdicts:
        return "inconclusive"
    return "no change" if verdicts else "not measured"


def _label(metric: str) -> str:
    """A benchmark's name comes from the pull request's own code."""
    label = metric_named(metric).label
    return label if metric in METRICS else code(label.replace("|", "¦"))


def _row(metric: MetricChange) -> str:
    verdict = "broke its limit" if metric.broke_limit else str(metric.verdict)
    if metric.suspect:
        verdict = "**suspect**"
    cells = [
        # A table splits at a bar even within a code span.
        code(metric.scenario.replace("|", "¦")),
        _label(metric.metric),
        f"**{verdict}**" if metric.verdict is Verdict.REGRESSED else verdict,
        metric.estimate_text(),
        metric.values_text(),
    ]
    return f"| {' | '.join(cells)} |"
