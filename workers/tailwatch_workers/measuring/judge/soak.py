"""Judges a soak: one long start of head, in which each window of load is a round."""

from collections.abc import Callable
from statistics import fmean

from tailwatch.core.metrics.names import metric_named
from tailwatch.core.results.rounds import SOAK_RESTARTED, Side, values_of
from tailwatch.core.stats.leaks import Reading
from tailwatch_workers.measuring.judge.scenario import ScenarioState

_OVER_A_SOAK: dict[str, Callable[[list[float]], float]] = {"mean": fmean, "sum": sum, "max": max}


class SoakState(ScenarioState):
    @property
    def finished(self) -> bool:
        return len(self.rounds) >= self.scenario.windows or bool(self.error_note())

    def progress(self) -> str:
        return f"window {len(self.rounds)} of {self.scenario.windows}"

    def error_note(self, subject: str = "") -> str | None:
        """A soak fails as soon as it has had more errors than its whole length allows."""
        errors = sum(values_of(self.rounds, "head", "errors"))
        sent = sum(values_of(self.rounds, "head", "requests"))
        failing = values_of(self.rounds, "head", "handshake_error_rate")
        allowed = self.scenario.max_error_rate or 0
        done, windows = len(self.rounds), self.scenario.windows
        limit = f"max_error_rate allows {100 * allowed:g}% of the whole soak."
        if sum(failing) > allowed * windows:
            return f"{fmean(failing):.1%} of the handshakes failed in {done} windows. {limit}"
        if errors * done > allowed * sent * windows:
            failed = f"{errors:,.0f} of {sent:,.0f} requests failed"
            return f"{failed} in {done} of {windows} windows. {limit}"
        return None

    def _overall(self, metric: str, values: list[float]) -> float | None:
        combine = _OVER_A_SOAK.get(metric_named(metric).over_soak)
        return combine(values) if combine else None

    def _memory_readings(self) -> dict[Side, list[Reading]]:
        """A restart frees what had leaked, so use the longest stretch without one."""
        stretches: list[list[Reading]] = [[]]
        for window in self.all_rounds:
            if any(problem.code == SOAK_RESTARTED for problem in window.problems):
                stretches.append([])
            metrics, latest = window.trials["head"].metrics, stretches[-1]
            if {"requests", "rss"} <= metrics.keys():
                so_far = latest[-1][0] if latest else 0
                latest.append((so_far + metrics["requests"], metrics["rss"]))
        return {"head": max(stretches, key=len)}
