"""`pairing: auto`: slice while that is safe, and otherwise measure in whole trials.

In a sliced round each side rests half the time. Its queue drains, and its background work lands
in the other's slice. Each guard looks for one way in which that could hide a change.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from statistics import fmean, median

from tailwatch.results.rounds import Pairing, Round, Side, Trial
from tailwatch.results.units import format_duration
from tailwatch.spec.quantities import MILLISECOND, SECOND
from tailwatch.spec.scenario import Scenario

# A neighbour takes the core for a few ms at a time, and only a shorter slice shares that out.
SLICE_NS = (MILLISECOND, 50 * MILLISECOND)
REQUESTS_PER_SLICE = 2
# Evenly spaced requests keep their spacing across a switch, so they can take turns one by one.
EVEN_SLICE_NS = MILLISECOND // 2
MIN_GAP_TO_LATENCY = 2
# Each switch idles a saturated target for one latency.
FLAT_OUT_SLICE_NS = 5 * MILLISECOND
MIN_SLICES_PER_TRIAL = 10
MIN_SLICE_TO_LATENCY = 5
MIN_SLICE_TO_CLOCK_UNCERTAINTY = 10
# Room above those two minimums, so that an ordinary round does not trip their guards: the least
# that a slice keeps, and what it gets if it has to grow. Any more would let in noise.
LEAST_HEADROOM, GROWN_HEADROOM = 1.3, 2
MAX_UTILISATION = 0.6
# An idle server uses nothing, and a managed runtime's timers a few tenths of a percent.
MAX_RESTING_CPU = 0.02
# A rest costs a twentieth of a round, so sides that keep still are watched only now and then.
STILL_CPU = MAX_RESTING_CPU / 10
FIRST_RESTS = 4
REST_EVERY = 8
# Fewer rounds than this could be tripped by one accident. A verdict needs more than this anyway.
ROUNDS_BEFORE_GUARDS = 3
# The change in CPU per request that the median request need not account for, as a share of base's.
MAX_UNEXPLAINED_CPU = 0.10

_SIDES: tuple[Side, Side] = ("base", "head")


@dataclass(frozen=True)
class Choice:
    pairing: Pairing
    reason: str = ""
    slice_ns: int | None = None
    rests: bool = False
    """Whether the next round also watches the sides with no load."""

    def counts(self, measured: Round) -> bool:
        return (measured.pairing, measured.slice_ns) == (self.pairing, self.slice_ns)


def slice_length(scenario: Scenario, first: Round | None = None) -> int:
    """As short as the rate allows, unless the first sliced round showed that to be too short."""
    length = _shortest_slice(scenario)
    if first is None:
        return length
    latency = max(trial.service_ns for trial in first.trials.values())
    for_clocks = MIN_SLICE_TO_CLOCK_UNCERTAINTY * first.clock_uncertainty_ns
    replies_fit = LEAST_HEADROOM * latency <= _longest_reply(scenario, length)
    if replies_fit and LEAST_HEADROOM * for_clocks <= length:
        return length
    needed = max(MIN_SLICE_TO_LATENCY * latency, for_clocks)
    room = min(SLICE_NS[1], scenario.duration // MIN_SLICES_PER_TRIAL)
    return max(length, int(min(GROWN_HEADROOM * needed, room)))


def _even_gap(scenario: Scenario) -> float | None:
    """The time between requests, where that is constant and fits in a slice."""
    load, *others = scenario.load
    if others or load.rps is None or load.arrival != "even" or SECOND / load.rps > SLICE_NS[1]:
        return None
    return SECOND / load.rps


def _shortest_slice(scenario: Scenario) -> int:
    if gap := _even_gap(scenario):
        return round(gap * math.ceil(EVEN_SLICE_NS / gap))
    shortest, longest = SLICE_NS
    wanted = REQUESTS_PER_SLICE * SECOND / scenario.rate if scenario.rate else FLAT_OUT_SLICE_NS
    return int(min(max(wanted, shortest), longest))


def _longest_reply(scenario: Scenario, slice_ns: int) -> float:
    """A longer one would often still be under way when the other side gets a request."""
    gap = _even_gap(scenario) if slice_ns == _shortest_slice(scenario) else None
    return max(slice_ns / MIN_SLICE_TO_LATENCY, (gap or 0) / MIN_GAP_TO_LATENCY)


def choose_pairing(scenario: Scenario, rounds: Sequence[Round]) -> Choice:
    """Depends only on the sliced rounds so far, so a choice of whole trials stays made."""
    if scenario.pairing == "sequential":
        return Choice("sequential")
    if reason := scenario.why_not_sliced:
        return Choice("sequential", reason)
    first = next((each for each in rounds if each.pairing == "sliced"), None)
    slicing = Choice("sliced", slice_ns=slice_length(scenario, first))
    if scenario.pairing == "sliced":
        return slicing
    if any(load.follows_a_recording for load in scenario.load):
        return Choice("sequential", "a recording's bursts may saturate the target")
    if scenario.rate is None:
        return Choice("sequential", "a flat-out load saturates the target")
    if scenario.duration < MIN_SLICES_PER_TRIAL * slice_length(scenario):
        return Choice("sequential", "the trial is too short to slice at this rate")
    sliced = [each for each in rounds if slicing.counts(each)]
    if len(sliced) >= ROUNDS_BEFORE_GUARDS:
        guards: tuple[Callable[[Sequence[Round]], str | None], ...] = (
            _unsure_clocks,
            partial(_slow_replies, scenario),
            _near_saturation,
            _busy_at_rest,
            _work_off_the_path,
        )
        for guard in guards:
            if reason := guard(sliced):
                return Choice("sequential", reason)
    stirred = any(cpu > STILL_CPU for side in _SIDES for cpu in _rests(sliced, side))
    due = len(sliced) < FIRST_RESTS or len(sliced) % REST_EVERY == 0
    return replace(slicing, rests=stirred or due)


def _rests(rounds: Sequence[Round], side: Side) -> list[float]:
    return [cpu for each in rounds if (cpu := each.trials[side].resting_cpu) is not None]


def _worse_side(rounds: Sequence[Round], figure: Callable[[Trial], float]) -> tuple[float, Side]:
    return max((median(figure(each.trials[side]) for each in rounds), side) for side in _SIDES)


def _unsure_clocks(rounds: Sequence[Round]) -> str | None:
    """Generators that switch sides at different moments load both sides at once."""
    uncertainty = median(each.clock_uncertainty_ns for each in rounds)
    if uncertainty and uncertainty * MIN_SLICE_TO_CLOCK_UNCERTAINTY >= (rounds[0].slice_ns or 0):
        return f"the generator hosts' clocks may be {format_duration(uncertainty)} apart"
    return None


def _slow_replies(scenario: Scenario, rounds: Sequence[Round]) -> str | None:
    latency, side = _worse_side(rounds, lambda trial: trial.service_ns)
    if latency > _longest_reply(scenario, rounds[0].slice_ns or 0):
        return f"{side}'s replies take {format_duration(latency)}, too long for a slice"
    return None


def _near_saturation(rounds: Sequence[Round]) -> str | None:
    utilisation, side = _worse_side(rounds, lambda trial: trial.utilisation)
    if utilisation > MAX_UTILISATION:
        return f"{side} is {min(utilisation, 1):.0%} busy, and resting would drain its queue"
    return None


def _busy_at_rest(rounds: Sequence[Round]) -> str | None:
    # The mean, since background work may come in bursts that most rests miss.
    resting, side = max((fmean(_rests(rounds, side) or [0]), side) for side in _SIDES)
    if resting > MAX_RESTING_CPU:
        return f"{side} uses {resting:.0%} of a core at rest, which would slow the other side"
    return None


def _work_off_the_path(rounds: Sequence[Round]) -> str | None:
    """Timers and deferred work, which a short rest can miss but the whole window cannot."""
    shares = []
    for each in rounds:
        base, head = (each.trials[side].metrics for side in _SIDES)
        if all("p50" in metrics and metrics.get("cpu_per_request") for metrics in (base, head)):
            cpu = head["cpu_per_request"] - base["cpu_per_request"]
            explained = 2 * abs(head["p50"] - base["p50"])
            shares.append((abs(cpu) - explained) / base["cpu_per_request"])
    if shares and median(shares) > MAX_UNEXPLAINED_CPU:
        return "the sides differ in CPU work that the median request does not wait for"
    return None
