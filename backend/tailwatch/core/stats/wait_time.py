"""Whether requests take longer than the target's use of the CPU can account for."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean

from tailwatch.core.stats.intervals import Interval
from tailwatch.core.stats.profile_diff import mean_interval

# Beyond this, requests queue for the CPU, and any delay may be the CPU's doing.
SATURATED = 0.9
LEAST_SHARE_OF_LATENCY = 0.01


@dataclass(frozen=True)
class RequestTiming:
    """The latency and CPU use of one trial's requests."""

    latencies_ns: tuple[float, float]
    """The median latency, and the mean, which also shows rare stalls."""
    cpu_ns: float
    utilisation: float
    """The share of its available CPU time that the target used."""


Rounds = Sequence[tuple[RequestTiming, RequestTiming]]


def extra_wait(rounds: Rounds) -> float | None:
    """How much longer requests take, if clearly less than half of that is spent on the CPU."""
    return next((longer for longer, beyond in _delays(rounds) if beyond.low > 0), None)


def seems_to_wait(rounds: Rounds) -> bool:
    """Whether the median latency suggests an extra wait, however wide its interval is."""
    median = next(_delays(rounds), None)
    return median is not None and median[1].centre > 0


def _delays(rounds: Rounds) -> Iterator[tuple[float, Interval]]:
    """For the median and the mean, the rise, and how far it exceeds twice what CPU explains."""
    if not rounds:
        return
    busy = max(fmean(pair[side].utilisation for pair in rounds) for side in (0, 1))
    if busy > SATURATED:
        return
    # In a queue with random arrivals, latency grows this much faster than the work does.
    queueing = 1 / (1 - busy) ** 2
    cpu = [queueing * max(0, head.cpu_ns - base.cpu_ns) for base, head in rounds]
    for which in (0, 1):
        least = LEAST_SHARE_OF_LATENCY * fmean(base.latencies_ns[which] for base, _ in rounds)
        longer = [head.latencies_ns[which] - base.latencies_ns[which] for base, head in rounds]
        beyond = [rise - 2 * work - least for rise, work in zip(longer, cpu, strict=True)]
        yield fmean(longer), mean_interval(beyond, tests=2)
