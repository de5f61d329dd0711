"""`pairing: auto`: slice while that is safe, and otherwise measure in whole trials.

In a sliced round each side rests half the time. Its queue drains, and its background work lands
in the other's slice. Each guard looks for one way in which that could hide a change.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from statistics import fmean, median

from tailwatch.core.quantities import MILLISECOND, SECOND
from tailwatch.core.results.rounds import SIDES, Pairing, Round, Side, Trial, by_start
from tailwatch.core.spec.scenario import Scenario
from tailwatch.core.units import format_duration
from tailwatch_workers.measuring.rounds.slicing_check import hidden_by_slicing

# A neighbour takes the core for a few ms at a time, and only a shorter slice shares that out.
SLICE_NS = (MILLISECOND, 50 * MILLISECOND)
REQUESTS_PER_SLICE = 2
# Evenly spaced requests keep their spacing across a switch, so they can take turns one by one.
EVEN_SLICE_NS = MILLISECOND // 2
MIN_GAP_TO_LATENCY = 2
# Each switch idles a saturated target for one latency.
FLAT_OUT_SLICE_NS = (5 * MILLISECOND, 100 * MILLISECOND)
# The generator stops a flat-out side one latency early, so its replies may take more of a slice.
MIN_FLAT_OUT_SLICE_TO_LATENCY = 2
MIN_SLICES_PER_TRIAL = 10
MIN_SLICE_TO_LATENCY = 5
MIN_SLICE_TO_CLOCK_UNCERTAINTY = 10
# Room above those two minimums, so that an ordinary round does not trip their guards: the least
# that a slice keeps, and what it gets if it has to grow. Any more would let in noise.
LEAST_HEADROOM, GROWN_HEADROOM = 1.3, 2
MAX_UTILISATION = 0.6
# An idle server uses nothing, and a managed runtime's timers a few tenths of a percent.
MAX_RESTING_CPU = 0.02
# Background work that both sides do slows both alike, until it crowds out the requests.
MAX_SHARED_RESTING_CPU = 0.25
# A rest costs a twentieth of a round, so sides that keep still are watched only now and then.
STILL_CPU = MAX_RESTING_CPU / 10
FIRST_RESTS = 4
REST_EVERY = 8
# Fewer rounds or starts than this could be tripped by one accident. A verdict needs more anyway.
ROUNDS_BEFORE_GUARDS = 3
# The change in CPU per request that the median request need not account for, as a share of base's.
MAX_UNEXPLAINED_CPU = 0.10
# The share of the starts that must show a difference for it to be the commit's.
AGREEING = 0.8


@dataclass(frozen=True)
class Choice:
    pairing: Pairing
    reason: str = ""
    slice_ns: int | None = None
    rests: bool = False
    """Whether the next round also watches the sides with no load."""
    needs_check: bool = False
    """Whether the next start also tries the sliced load in whole trials."""

    def with_slice(self, slice_ns: int) -> "Choice":
        return replace(self, slice_ns=slice_ns) if self.slice_ns else self

    def counts(self, measured: Round) -> bool:
        is_alike = (measured.pairing, measured.slice_ns) == (self.pairing, self.slice_ns)
        return is_alike and measured.purpose == "timing"


def slice_length(scenario: Scenario, first: Round | None = None) -> int:
    """As short as the rate allows, unless the first sliced round showed that to be too short."""
    if first is None or first.slice_ns is None:
        return _shortest_slice(scenario)
    length = first.slice_ns
    latency = max(trial.service_ns for trial in first.trials.values())
    for_clocks = MIN_SLICE_TO_CLOCK_UNCERTAINTY * first.clock_uncertainty_ns
    replies_fit = LEAST_HEADROOM * latency <= _longest_reply(scenario, length)
    if replies_fit and LEAST_HEADROOM * for_clocks <= length:
        return length
    needed = max(_slice_to_latency(scenario) * latency, for_clocks)
    return max(length, int(min(GROWN_HEADROOM * needed, _longest_slice(scenario))))


def _slice_to_latency(scenario: Scenario) -> int:
    return MIN_SLICE_TO_LATENCY if scenario.rate else MIN_FLAT_OUT_SLICE_TO_LATENCY


def _longest_slice(scenario: Scenario) -> int:
    _, longest = SLICE_NS if scenario.rate else FLAT_OUT_SLICE_NS
    return min(longest, scenario.duration // MIN_SLICES_PER_TRIAL)


def _even_gap(scenario: Scenario) -> float | None:
    """The time between requests, where that is constant and fits in a slice."""
    load, *others = scenario.load
    if others or load.rps is None or load.arrival != "even" or SECOND / load.rps > SLICE_NS[1]:
        return None
    return SECOND / load.rps


def _shortest_slice(scenario: Scenario) -> int:
    """A tail gets long slices, or one side's stalls would delay the other's requests as well."""
    for_tails = min(SLICE_NS[1], _longest_slice(scenario)) if scenario.watches_a_tail else 0
    return max(_slice_for_the_rate(scenario), for_tails)


def _slice_for_the_rate(scenario: Scenario) -> int:
    if gap := _even_gap(scenario):
        return round(gap * math.ceil(EVEN_SLICE_NS / gap))
    if scenario.rate is None:
        return FLAT_OUT_SLICE_NS[0]
    shortest, longest = SLICE_NS
    return int(min(max(REQUESTS_PER_SLICE * SECOND / scenario.rate, shortest), longest))


def _longest_reply(scenario: Scenario, slice_ns: int) -> float:
    """A longer one would often still be under way when the other side gets a request."""
    gap = _even_gap(scenario) if slice_ns == _slice_for_the_rate(scenario) else None
    return max(slice_ns / _slice_to_latency(scenario), (gap or 0) / MIN_GAP_TO_LATENCY)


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
    is_flat_out = scenario.rate is None
    if is_flat_out and any(load.is_paced for load in scenario.load):
        return Choice("sequential", "a paced load would queue behind the flat-out one")
    if scenario.duration < MIN_SLICES_PER_TRIAL * slice_length(scenario):
        return Choice("sequential", "the trial is too short to slice at this rate")
    sliced = [each for each in rounds if slicing.counts(each)]
    checks = [each for each in rounds if each.purpose == "slicing_check"]
    if checks and first and (reason := hidden_by_slicing(first, checks)):
        return Choice("sequential", reason)
    if reason := next(filter(None, _tripped_guards(scenario, sliced)), None):
        return Choice("sequential", reason)
    stirred = any(cpu > STILL_CPU for side in SIDES for cpu in _rests(sliced, side))
    starts = len(by_start(sliced))
    due = starts < FIRST_RESTS or starts % REST_EVERY == 0
    return replace(slicing, rests=stirred or due, needs_check=is_flat_out and not checks)


def _tripped_guards(scenario: Scenario, sliced: Sequence[Round]) -> Iterator[str | None]:
    if len(sliced) >= ROUNDS_BEFORE_GUARDS:
        yield _unsure_clocks(sliced)
        yield _slow_replies(scenario, sliced)
        yield _near_saturation(sliced) if scenario.rate else None
    # One start of a managed runtime may still be compiling when the other has finished.
    if len(starts := by_start(sliced)) >= ROUNDS_BEFORE_GUARDS:
        yield _busy_at_rest(starts)
        yield _work_off_the_path(scenario, starts)


def _rests(rounds: Sequence[Round], side: Side) -> list[float]:
    return [cpu for each in rounds if (cpu := each.trials[side].resting_cpu) is not None]


def _worse_side(
    rounds: Sequence[Round],
    figure: Callable[[Trial], float],
    over_rounds: Callable[[list[float]], float] = median,
) -> tuple[float, Side]:
    return max((over_rounds([figure(r.trials[side]) for r in rounds]), side) for side in SIDES)


def _unsure_clocks(rounds: Sequence[Round]) -> str | None:
    """Generators that switch sides at different moments load both sides at once."""
    uncertainty = median(each.clock_uncertainty_ns for each in rounds)
    if uncertainty and uncertainty * MIN_SLICE_TO_CLOCK_UNCERTAINTY >= (rounds[0].slice_ns or 0):
        return f"the generator hosts' clocks may be {format_duration(uncertainty)} apart"
    return None


def _slow_replies(scenario: Scenario, rounds: Sequence[Round]) -> str | None:
    # Flat out, a neighbour lengthens every reply of a round, so the quickest round is the truest.
    latency, side = _worse_side(rounds, lambda t: t.service_ns, median if scenario.rate else min)
    if latency > _longest_reply(scenario, rounds[0].slice_ns or 0):
        return f"{side}'s replies take {format_duration(latency)}, too long for a slice"
    return None


def _near_saturation(rounds: Sequence[Round]) -> str | None:
    utilisation, side = _worse_side(rounds, lambda trial: trial.utilisation)
    if utilisation > MAX_UTILISATION:
        return f"{side} is {min(utilisation, 1):.0%} busy, and resting would drain its queue"
    return None


def _persists(differences: Sequence[float], least: float) -> bool:
    """Whether the starts agree on which side has more. Compilers and collectors take turns."""
    agreeing = max(sum(sign * each > least for each in differences) for sign in (1, -1))
    return len(differences) >= ROUNDS_BEFORE_GUARDS and agreeing >= AGREEING * len(differences)


def _busy_at_rest(starts: Sequence[Sequence[Round]]) -> str | None:
    # The mean, since background work may come in bursts that most rests miss.
    base, head = ([fmean(r) for each in starts if (r := _rests(each, side))] for side in SIDES)
    if not base:
        return None
    (less, _), (more, side) = sorted([(fmean(base), "base"), (fmean(head), "head")])
    differences = [h - b for b, h in zip(base, head, strict=True)]
    stirs = sum(abs(each) > MAX_RESTING_CPU for each in differences)
    is_one_sided = more > MAX_RESTING_CPU and less <= STILL_CPU and stirs >= ROUNDS_BEFORE_GUARDS
    if is_one_sided or _persists(differences, MAX_RESTING_CPU) or less > MAX_SHARED_RESTING_CPU:
        return f"{side} uses {more:.0%} of a core at rest, which would slow the other side"
    return None


def _work_off_the_path(scenario: Scenario, starts: Sequence[Sequence[Round]]) -> str | None:
    """Timers and deferred work, which a short rest can miss but the whole window cannot."""
    shares = ([_unexplained_cpu(scenario, each) for each in start] for start in starts)
    if _persists([median(each) for each in shares], MAX_UNEXPLAINED_CPU):
        return "the sides differ in CPU work that the median request does not wait for"
    return None


def _unexplained_cpu(scenario: Scenario, measured: Round) -> float:
    """Head's CPU per request less base's, beyond what the replies show, as a share of base's."""
    base, head = (measured.trials[side].metrics for side in SIDES)
    needed = ("cpu_per_request", "p50" if scenario.rate else "throughput")
    if not all(metrics.get(name) for metrics in (base, head) for name in needed):
        return 0
    cpu = head["cpu_per_request"] - base["cpu_per_request"]
    if scenario.rate:
        shown = (head["p50"] - base["p50"]) / base["cpu_per_request"]
    else:
        shown = base["throughput"] / head["throughput"] - 1
    return math.copysign(max(0, abs(cpu) / base["cpu_per_request"] - 2 * abs(shown)), cpu)
