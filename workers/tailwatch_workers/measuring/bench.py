"""Hosts made ready for two commits, yielding one round at a time."""

import random
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack

from tailwatch.results.rounds import Round, Side, Trial
from tailwatch.spec.quantities import MINUTE
from tailwatch.spec.scenario import Scenario
from tailwatch_workers.hosts.host import Hosts
from tailwatch_workers.measuring.builds import Builds
from tailwatch_workers.measuring.driving import Driver, Window
from tailwatch_workers.measuring.failures import GeneratorError
from tailwatch_workers.measuring.generator import Schedule
from tailwatch_workers.measuring.pairing import Choice
from tailwatch_workers.measuring.sources import Source
from tailwatch_workers.measuring.targets import Installed, start_target

MAX_ATTEMPTS = 3
# A repeat cannot mend these, and no figure from such a trial means anything.
_LASTING_FAULTS = {"ports", "descriptors"}
_COPY = 'mkdir -p "$2"; cp -a --reflink=auto "$1/." "$2"'


class Bench:
    def __init__(
        self, hosts: Hosts, report: Callable[[str], None], seed: int | None = None
    ) -> None:
        self._hosts = hosts
        self._report = report
        self._random = random.Random(seed)
        self._builds = Builds(hosts.target, report)
        self._driver = Driver(hosts)
        self._sides: dict[Side, Installed] = {}

    def install(self, sources: Mapping[Side, Source]) -> None:
        """Build each side, and give it a folder. The names are of one length, as paths are."""
        host, self._sides = self._hosts.target, {}
        # Head goes first: if both are broken, its author wants to hear about head.
        for side in sorted(sources, reverse=True):
            tree = self._builds.tree_of(sources[side])
            host.remove(host.dir / side)
            host.shell("copy", _COPY, tree, host.dir / side)
            self._sides[side] = Installed(sources[side], side, host.dir / side)

    def round(self, name: str, scenario: Scenario, choice: Choice) -> Round:
        """A round that the generator spoiled is repeated. The last try is kept, and marked."""
        seconds = 0.0
        for attempt in range(1, MAX_ATTEMPTS + 1):
            with self._hosts.reserved(self._say_waiting):
                result = self._attempt(name, scenario, choice)
            seconds += result.seconds
            faults = [problem for problem in result.problems if problem.invalidates]
            if not faults:
                break
            if attempt < MAX_ATTEMPTS:
                self._report(f"Repeating a round: {faults[0].message}")
        for fault in faults:
            if fault.code in _LASTING_FAULTS:
                raise GeneratorError(f"The generator could not make the load: {fault.message}")
        return result.model_copy(update={"seconds": seconds, "attempts": attempt})

    def _say_waiting(self) -> None:
        self._report("Waiting for another measurement on this machine")

    def _attempt(self, name: str, scenario: Scenario, choice: Choice) -> Round:
        began, (stolen_before, ticks_before) = time.monotonic(), self._hosts.target.cpu_ticks()
        order = self._random.sample(sorted(self._sides), len(self._sides))
        seed = self._random.getrandbits(31)
        slice_ns = choice.slice_ns
        trials: dict[Side, Trial] = {}
        windows: list[Window] = []
        for sides in [order] if slice_ns else [[side] for side in order]:
            trials |= self._trials(sides, scenario, choice, seed, windows)
        stolen, ticks = self._hosts.target.cpu_ticks()
        return Round(
            scenario=name,
            pairing=choice.pairing,
            slice_ns=slice_ns,
            seed=seed,
            order=order,
            seconds=time.monotonic() - began,
            steal=(stolen - stolen_before) / max(1, ticks - ticks_before),
            clock_uncertainty_ns=max(window.clock_uncertainty_ns for window in windows),
            problems=[problem for window in windows for problem in window.problems],
            trials=trials,
        )

    def _trials(
        self,
        sides: list[Side],
        scenario: Scenario,
        choice: Choice,
        seed: int,
        windows: list[Window],
    ) -> dict[Side, Trial]:
        host = self._hosts.target
        upstream = any(each.source.spec.target.upstream for each in self._sides.values())
        placement = self._driver.placement(host, scenario, upstream=upstream)
        drain = max(load.timeout for load in scenario.load)
        lifetime = 2 * (scenario.warmup + scenario.duration + drain) + 5 * MINUTE
        with ExitStack() as stack:
            running = {
                side: stack.enter_context(
                    start_target(host, self._sides[side], placement, lifetime)
                )
                for side in sides
            }
            stack.enter_context(host.stopping("awake"))
            keep_awake = (host.places.binaries / "tailwatch-agent", "keep-awake")
            host.spawn("awake", keep_awake, cpus=placement.target, deadline_ns=lifetime)
            # Shuffled again, so that starting first and being the generator's first are unrelated.
            driven = self._random.sample(sides, len(sides))
            targets = [running[side] for side in driven]
            schedule = Schedule(scenario, [each.origin for each in targets], choice.slice_ns, seed)
            window = self._driver.drive(targets, schedule, rest=choice.rests)
        windows.append(window)
        return dict(zip(driven, window.trials, strict=True))
