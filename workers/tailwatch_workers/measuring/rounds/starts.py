"""One start of one side or of both, and the windows of load that it gets."""

import random
import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from tailwatch.core.results.live import LiveFigures
from tailwatch.core.results.rounds import Round, Side
from tailwatch.core.spec.scenario import Scenario
from tailwatch_workers.hosts.host import Host
from tailwatch_workers.measuring.load.generator import Schedule
from tailwatch_workers.measuring.load.live_metrics import showing_as
from tailwatch_workers.measuring.load.neighbours import Neighbours
from tailwatch_workers.measuring.load.window import Driver
from tailwatch_workers.measuring.rounds.pairing import Choice
from tailwatch_workers.measuring.targets.lifecycle import RunningTarget
from tailwatch_workers.measuring.targets.scraper import requests_sent


class RoundTimer:
    """How long something took, and how much of the host's CPU time the hypervisor took from it."""

    def __init__(self, host: Host) -> None:
        self._host, self._began, self._ticks = host, time.monotonic(), host.cpu_ticks()

    def read(self) -> dict[str, float]:
        """As a round's fields."""
        stolen, ticks = (
            now - was for now, was in zip(self._host.cpu_ticks(), self._ticks, strict=True)
        )
        return {"seconds": time.monotonic() - self._began, "steal": stolen / max(1, ticks)}


@dataclass(frozen=True)
class Start:
    name: str
    scenario: Scenario
    running: Mapping[Side, RunningTarget]
    driver: Driver
    neighbours: Neighbours | None
    random: random.Random
    live: Callable[[str, Side, LiveFigures], None] | None
    sent: Counter[Side] = field(default_factory=Counter)
    """The requests that each side has had, warm-up included."""

    @property
    def is_local(self) -> bool:
        """Whether the targets are processes of ours, and not deployments."""
        return all(each.process for each in self.running.values())

    def of_only(self, side: Side) -> "Start":
        return replace(self, running={side: self.running[side]})

    def unshown(self) -> "Start":
        """For windows whose figures would mislead on a live dashboard."""
        return replace(self, live=None)

    def window(self, load: Scenario, choice: Choice, seed: int | None = None) -> Round:
        """`load` is the scenario as this window runs it, with its own warm-up and duration."""
        seed = self.random.getrandbits(31) if seed is None else seed
        # Shuffled again, so that starting first and being the generator's first are unrelated.
        driven = self.random.sample(list(self.running), len(self.running))
        targets = [self.running[side] for side in driven]
        share = min(1, load.duration / self.scenario.duration)
        schedule = Schedule(load, [e.destination for e in targets], choice.slice_ns, seed, share)
        show = showing_as(self.live, self.name, driven)
        window = self.driver.drive(targets, schedule, self.neighbours, rest=choice.rests, show=show)
        trials = dict(zip(driven, window.trials, strict=True))
        self.sent.update({side: requests_sent(trial) for side, trial in trials.items()})
        return Round(
            scenario=self.name,
            pairing=choice.pairing,
            slice_ns=choice.slice_ns,
            seed=seed,
            order=list(self.running),
            seconds=0,
            clock_uncertainty_ns=window.clock_uncertainty_ns,
            problems=window.problems,
            service_version=targets[0].version,
            trials=trials,
        )


def joined(parts: Sequence[Round]) -> Round:
    """One round from the whole trials of its sides, in the order that they were measured."""
    return parts[-1].model_copy(
        update={
            "order": [side for each in parts for side in each.order],
            "clock_uncertainty_ns": max(each.clock_uncertainty_ns for each in parts),
            "problems": [problem for each in parts for problem in each.problems],
            "trials": {side: trial for each in parts for side, trial in each.trials.items()},
        }
    )
