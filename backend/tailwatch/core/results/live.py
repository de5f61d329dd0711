"""What one side of a trial is doing right now. This is only displayed, and never judged."""

from typing import Self

from pydantic import BaseModel

from tailwatch.core.quantities import SECOND
from tailwatch.core.results.rounds import Trial
from tailwatch.core.results.tally import Tally


class LiveFigures(BaseModel):
    """Rates and cores are on the side's own clock. What is not known is None."""

    replies_per_second: float | None = None
    errors_per_second: float | None = None
    p50_ns: float | None = None
    p99_ns: float | None = None
    cpu_cores: float | None = None
    rss_bytes: float | None = None

    @classmethod
    def of(cls, trial: Trial) -> Self:
        metrics, traffic = trial.metrics, Tally(trial.traffic)
        seconds = max(1, trial.duration_ns) / SECOND
        figures = cls(
            p50_ns=metrics.get("p50", metrics.get("handshake_p50")),
            p99_ns=metrics.get("p99", metrics.get("handshake_p99")),
            rss_bytes=metrics.get("rss"),
        )
        if traffic.parts:
            figures.replies_per_second = traffic.count("completed") / seconds
            figures.errors_per_second = (traffic.tried - traffic.count("succeeded")) / seconds
        if trial.readings:
            figures.cpu_cores = sum(each.cpu_ns for each in trial.readings) / SECOND / seconds
        return figures
