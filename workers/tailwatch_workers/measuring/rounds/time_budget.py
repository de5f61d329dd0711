"""Where a scenario's time goes: how long its trials are, and how many share a start."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from tailwatch.core.metrics.definitions import MEMORY_GROWTH, METRICS
from tailwatch.core.quantities import MILLISECOND, SECOND
from tailwatch.core.results.rounds import Round, Warmup, by_start
from tailwatch.core.spec.scenario import Scenario
from tailwatch_workers.measuring.rounds.pairing import MIN_SLICES_PER_TRIAL, Choice

# A clear case is decided by then, so what is still open needs sharper rounds.
STARTS_TO_DOUBLE = 4
SHORT_STARTS = 8
REQUESTS_IN_A_SHORT_TRIAL = 100
COSTLY_START_NS = 700 * MILLISECOND
# With three, one wild round does not move its start's median.
ROUNDS_IN_A_COSTLY_START = (3, 8)

_SUIT_SHORT_TRIALS = {key for key, metric in METRICS.items() if metric.suits_short_trials}


@dataclass(frozen=True)
class Effort:
    """What the next start is to do, as far as the rounds so far have shown."""

    warmup: Warmup | None = None
    """None until it has been learned."""
    shortest_trial_ns: int | None = None
    """None for the scenario's whole `duration`."""
    shares_starts: bool | None = False
    """None where the first start's cost is to decide."""

    @classmethod
    def after(cls, scenario: Scenario, rounds: Sequence[Round], *, paired: bool) -> "Effort":
        learned = next((each.warmup for each in rounds if each.warmup), None)
        # A sweep's curve is made of one round from each point, and a measurement counts trials.
        if scenario.warmup is not None or scenario.case or scenario.capacity or not paired:
            return cls(learned)
        starts = by_start(each for each in rounds if each.purpose == "timing")
        shares = starts[0][0].rounds_in_start > 1 if starts else None
        return cls(learned, _shortest_trial(scenario, len(starts)), shares)

    def trial_ns(self, scenario: Scenario, choice: Choice) -> int:
        """Whole trials are never shortened, as they are there to show what takes time to show."""
        if self.shortest_trial_ns is None or choice.slice_ns is None:
            return scenario.duration
        for_requests = REQUESTS_IN_A_SHORT_TRIAL * SECOND / (scenario.rate or math.inf)
        needed = max(self.shortest_trial_ns, MIN_SLICES_PER_TRIAL * choice.slice_ns, for_requests)
        return int(min(needed, scenario.duration))

    def rounds_in_start(self, start_ns: int, trial_ns: int) -> int:
        """From the cost of one side's start and of its trial.

        Where starts and rounds vary about equally, the square root of the costs' ratio gives the
        narrowest interval for the time (Kalibera and Jones, 2013).
        """
        is_costly = 2 * start_ns >= COSTLY_START_NS and start_ns >= trial_ns / 2
        if not (is_costly if self.shares_starts is None else self.shares_starts):
            return 1
        fewest, most = ROUNDS_IN_A_COSTLY_START
        return min(max(fewest, round(math.sqrt(start_ns / trial_ns))), most)


def _shortest_trial(scenario: Scenario, starts: int) -> int | None:
    watched = set(scenario.watch.root)
    # Where leaks are not watched by themselves, a longer trial lets one show in `rss`.
    is_usual = watched <= _SUIT_SHORT_TRIALS | ({"rss"} if MEMORY_GROWTH in watched else set())
    # A short trial would only ever see the beginning of a recording.
    if scenario.min_duration is None or not is_usual or any(e.has_any_names for e in scenario.load):
        return None
    doublings = max(0, (starts - SHORT_STARTS) // STARTS_TO_DOUBLE + 1)
    return int(scenario.min_duration * 2 ** min(doublings, 20))
