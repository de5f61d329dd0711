"""Why a watched metric has no value, and what to do about it."""

from collections.abc import Sequence

from tailwatch.core.metrics.definitions import MEMORY_GROWTH
from tailwatch.core.metrics.names import metric_named, split_name
from tailwatch.core.stats.leaks import FEWEST_READINGS, FEWEST_REQUESTS

TOO_SLOW_FOR_MEMORY = (
    f"The target did not answer {FEWEST_REQUESTS:,} requests in the time allowed, so a leak of "
    "kilobytes a request could have gone unseen. Give the load more connections, or use a soak."
)
MEMORY_NEEDS = f"it needs {FEWEST_READINGS} windows and {FEWEST_REQUESTS:,} requests"

_SAMPLES = {"requests": "requests", "handshakes": "handshakes", "idle": "idle connections"}


def why_missing(metric: str, measured: Sequence[str]) -> tuple[str, str]:
    """Why the metric is missing, and advice. `measured` lists the metrics that are present."""
    subject, _ = split_name(metric)
    declared = metric_named(metric)
    if metric == MEMORY_GROWTH:
        return MEMORY_NEEDS, "Soak for longer, or raise the rate."
    if declared.source == "target":
        return "the target reported no such metric", _available_instead(subject, measured)
    samples = _SAMPLES[declared.load or "requests"]
    named = f" named {subject}" if subject else ""
    cause = f"it needs {declared.min_samples:,} {samples}{named} in a trial"
    return cause, "Raise the duration or the rate."


def _available_instead(subject: str, measured: Sequence[str]) -> str:
    own = [plain for name, plain in map(split_name, measured) if name == subject]
    if not own:
        return "`tailwatch measure` lists the metrics that it reports."
    return f"Both sides must have it. Of {subject} there are: {', '.join(own)}."
