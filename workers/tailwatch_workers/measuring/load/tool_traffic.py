"""Converts another tool's result to the counts that our generator reports."""

import math
from collections.abc import Mapping

from tailwatch.core import formats
from tailwatch.core.metrics.definitions import percentiles
from tailwatch.core.results.tally import CHECK_FAILED
from tailwatch_workers.measuring.load.reports import Counts, Traffic


def tool_traffic(result: formats.Result, timeout_ns: float) -> Traffic:
    """Tools do not distinguish a bad status from a broken connection, so both count as failed.

    They also do not say which requests failed a check or were too slow. Those are assumed to
    overlap the failed requests as far as possible, so that the count is never too high.
    """
    reported = {name: each.value for name, each in result.metrics.items()}
    errors, failed_checks = (round(reported.get(name, 0)) for name in ("errors", "failed_checks"))
    sent = max(errors, round(reported.get("requests", 0)))
    failed = min(sent, max(errors, failed_checks, _too_slow(reported, sent, timeout_ns)))
    good = dict.fromkeys(("completed", "succeeded"), sent - failed)
    unknown = dict.fromkeys(("unsent", "timed_out", "unfinished"), 0)
    timings = ("request_to_response", "scheduled_to_response")
    return Traffic(
        counts=Counts(planned=sent, sent=sent, failed=failed, **good, **unknown),
        counters={CHECK_FAILED: failed_checks},
        histograms=dict.fromkeys(timings, result.latency) if result.latency else {},
        reported=reported,
    )


def _too_slow(reported: Mapping[str, float], sent: int, timeout_ns: float) -> int:
    """A lower bound on the requests that exceeded the timeout, from the reported latencies."""
    quantiles = {"min": 0, "max": 1} | percentiles("requests", "latency")
    beyond = [1 - share for name, share in quantiles.items() if reported.get(name, 0) > timeout_ns]
    return max(1, math.floor(round(sent * max(beyond), 6))) if beyond else 0
