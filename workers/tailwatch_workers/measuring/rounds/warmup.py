"""`warmup: auto`: load a fresh start until it levels off, and learn how long that takes."""

import math
import time
from collections.abc import Callable, Sequence
from statistics import median

import numpy as np

from tailwatch.core.quantities import MICROSECOND, MILLISECOND, SECOND
from tailwatch.core.results.rounds import Round, Trial, Warmup
from tailwatch.core.results.tally import Tally
from tailwatch.core.spec.scenario import Scenario
from tailwatch.core.stats.warmup import (
    OFF_THE_PATH,
    Probe,
    first_cheap,
    first_warm,
    has_reached,
    trend,
)
from tailwatch_workers.measuring.rounds.error_rates import MAX_EXTRA_ERRORS
from tailwatch_workers.measuring.rounds.pairing import Choice, slice_length
from tailwatch_workers.measuring.rounds.starts import Start

MAX_LEARNING_SECONDS = 60
PROBE_NS = (100 * MILLISECOND, SECOND)
PROBE_REQUESTS = 50
# Each window opens new connections, whose first requests are slow.
LEAD_IN_NS = 20 * MILLISECOND
LEAD_IN_REQUESTS = 2
# Compiled servers are level by now, and so get no load but the scenario's own.
PLAIN_PROBES = 3
# The quickest fifth of the replies speed up with the rest, and have not waited for a neighbour.
QUICK_REPLIES = 0.2
# Between later probes comes this share of the warm-up so far, so that they grow ever further apart.
GROWTH = 0.4
# A later start gets these parts of the learned warm-up in turn, until a probe finds it warm.
SHARES_OF_THE_LEARNED = (0.8, 0.2, 0.2, 0.3, 0.5)
# A compiler's last pauses are in the tail well after the usual request has stopped gaining.
FIRST_SHARE_FOR_A_TAIL = 2.0
# One noisy probe must not double a warm-up that is long already.
MOST_BEYOND_THE_LEARNED_NS = 4 * SECOND
UNMEASURED_SLICE_NS = 20 * MILLISECOND
STILL_WARMING = 0.1
FEWEST_DRIFTS = 3
LEAST_COMPILING_NS = 50 * MICROSECOND
ENOUGH_TO_COMPILE_NS = 5 * SECOND


def as_window(scenario: Scenario, duration_ns: int) -> Scenario:
    """A measured window on a target that is warm already."""
    if scenario.capacity or scenario.opening_ns:
        return scenario
    lead_in = max(LEAD_IN_NS, int(LEAD_IN_REQUESTS * SECOND / (scenario.rate or math.inf)))
    lead_in = min(lead_in, scenario.fixed_warmup)
    return scenario.model_copy(update={"warmup": lead_in, "duration": duration_ns})


def as_unmeasured(scenario: Scenario, duration_ns: int, *, flat_out: bool = False) -> Scenario:
    """Only the scenario's traffic. A compiler counts calls, so a `flat_out` load warms sooner."""
    unpaced = {"rps": None, "loop": "closed", "arrival": "even"}
    loads = [
        load.model_copy(update={"capacity": None} | (unpaced if flat_out else {}))
        for load in scenario.load
        if not load.idle
    ]
    if any(load.tool for load in loads):
        duration_ns = math.ceil(duration_ns / SECOND) * SECOND
    return scenario.model_copy(update={"load": loads, "warmup": 0, "duration": duration_ns})


def can_go_flat_out(start: Start) -> bool:
    """Never against a deployment, whose rate may be capped, nor where a file or tool paces."""
    loads = start.scenario.load
    return start.is_local and not any(each.tool or each.follows_a_recording for each in loads)


def error_rate(measured: Round) -> float:
    return max(trial.metrics.get("error_rate", 0) for trial in measured.trials.values())


def warm_up(start: Start, learned: Warmup, choice: Choice) -> None:
    """One start compiles sooner than another, so a long warm-up ends when it has had its effect."""
    start, flat_out = start.unshown(), learned.flat_out and can_go_flat_out(start)
    if not learned.level.keys() >= start.running.keys():
        if learned.ns:
            _load(start, learned.ns, flat_out=flat_out)
        return
    level = [learned.level[side] for side in sorted(start.running)]
    first, *more = SHARES_OF_THE_LEARNED
    left = learned.ns + MOST_BEYOND_THE_LEARNED_NS
    for share in (FIRST_SHARE_FOR_A_TAIL if start.scenario.watches_a_tail else first, *more):
        length = min(int(share * learned.ns), left)
        _load(start, length, flat_out=flat_out)
        left -= length
        if not left or has_reached(_costs(_probe(start, choice)), level):
            return


def learn_warmup(
    start: Start, choice: Choice, report: Callable[[str], None]
) -> tuple[Warmup, Choice]:
    """Leaves the start warm. The slice may have grown to suit the warm target's replies."""
    start, scenario = start.unshown(), start.scenario
    if all(load.idle for load in scenario.load):
        return Warmup(ns=0), choice
    deadline = time.monotonic() + MAX_LEARNING_SECONDS
    flat_out, elapsed = can_go_flat_out(start), 0
    probes: list[Probe] = []
    began: list[int] = []
    stretches: list[list[float]] = []
    while True:
        measured = _probe(start, choice)
        probes.append(_costs(measured))
        began.append(elapsed)
        elapsed += max(trial.duration_ns for trial in measured.trials.values())
        is_gaining = 0 < first_cheap(stretches) == len(stretches) - 1
        found = None if is_gaining else trend(probes)
        if found or time.monotonic() > deadline:
            break
        if len(probes) == PLAIN_PROBES:
            report(f"{start.name}: warming up until the target levels off")
        if len(probes) >= PLAIN_PROBES:
            length = int(GROWTH * elapsed)
            loaded = _load(start, length, flat_out=flat_out)
            # A rate limit or a small pool would refuse the extra load, which then warms nothing.
            flat_out = flat_out and error_rate(loaded) <= error_rate(measured) + MAX_EXTRA_ERRORS
            stretches = [*stretches, [cpu for _, cpu in _costs(loaded)]] if flat_out else []
            elapsed += length
    warm = first_warm(probes)
    # The target was warm when that stretch began. The first stretch is too short to judge by.
    if (cheap := first_cheap(stretches)) > 1:
        warm = max(warm, PLAIN_PROBES + cheap - 1)
    was_gaining = is_gaining or warm == len(probes) - 1
    warmup = Warmup(ns=began[warm], trend=found or ("speeding_up" if was_gaining else "level"))
    if warm >= PLAIN_PROBES:
        warmup.flat_out = flat_out
        level = np.median(probes[warm:], axis=0)
        if np.isfinite(level).all():
            warmup.level = dict(zip(sorted(start.running), map(tuple, level.tolist()), strict=True))
    return warmup, choice.with_slice(slice_length(scenario, measured))


def warmup_notice(
    scenario: Scenario, learned: Warmup | None, rounds: Sequence[Round]
) -> str | None:
    """What a reader should know of a target that was not level while it was measured."""
    if learned and learned.trend == "speeding_up":
        return (
            f"the target was still speeding up after {MAX_LEARNING_SECONDS} s of warm-up, so it "
            "may be faster in production. Set a longer `warmup` to wait for it."
        )
    if learned and learned.trend == "slowing_down":
        return (
            "the target never levelled off: it gets slower the more requests it has had. "
            "These figures are from early in its life. Run a soak to see how far that goes."
        )
    if scenario.warmup is None or scenario.soak:
        return None
    for side in ("head", "base"):
        trials = [trial for each in rounds for own, trial in each.trials.items() if own == side]
        if sign := _sign_of_warming(trials, scenario.warmup):
            return f"{side} {sign}. Lengthen `warmup`, or remove it to have it learned."
    return None


def _sign_of_warming(trials: Sequence[Trial], warmup_ns: int) -> str | None:
    drifts = [trial.drift for trial in trials if trial.drift]
    if len(drifts) >= FEWEST_DRIFTS and (fall := 1 - median(drifts)) > STILL_WARMING:
        return f"was still warming up: its latency fell by {fall:.0%} within each trial"
    unawaited = [
        cpu > OFF_THE_PATH * trial.service_ns + LEAST_COMPILING_NS
        for trial in trials
        if trial.service_ns and (cpu := trial.metrics.get("cpu_per_request"))
    ]
    if warmup_ns < ENOUGH_TO_COMPILE_NS and len(unawaited) >= FEWEST_DRIFTS and median(unawaited):
        return (
            "may still have been warming up: it used much more CPU than its replies waited for, "
            "as a runtime does while it compiles"
        )
    return None


def _probe(start: Start, choice: Choice) -> Round:
    shortest, longest = PROBE_NS
    wanted = int(PROBE_REQUESTS * SECOND / (start.scenario.rate or math.inf))
    probe = as_unmeasured(start.scenario, min(max(shortest, wanted), longest))
    probe = as_window(probe.model_copy(update={"warmup": None}), probe.duration)
    return start.window(probe, Choice(choice.pairing, slice_ns=choice.slice_ns))


def _load(start: Start, duration_ns: int, *, flat_out: bool) -> Round:
    load = as_unmeasured(start.scenario, duration_ns, flat_out=flat_out)
    if len(start.running) == 1:
        return start.window(load, Choice("sequential"))
    return start.window(load, Choice("sliced", slice_ns=UNMEASURED_SLICE_NS))


def _costs(measured: Round) -> Probe:
    """CPU time includes a compiler's threads, which are busy before any reply gets faster."""
    costs = []
    for _, trial in sorted(measured.trials.items()):
        metrics, replies = trial.metrics, Tally(trial.traffic).latency
        latency = replies.value_at(QUICK_REPLIES) if replies.count else metrics.get("p50")
        cpu = metrics.get("cpu_per_request") or metrics.get("cpu_per_handshake")
        # A target that is too cold to answer in time has no figure, and must not look fast.
        costs.append((latency or math.inf, cpu or math.inf))
    return costs
