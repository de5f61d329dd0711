"""Hosts made ready for two commits, yielding one round at a time."""

import random
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial

from tailwatch.results.rounds import Problem, Round, Side, Trial
from tailwatch.results.units import format_duration
from tailwatch.spec.quantities import MINUTE, SECOND
from tailwatch.spec.scenario import Scenario
from tailwatch_workers.hosts.host import Host
from tailwatch_workers.hosts.roles import Hosts
from tailwatch_workers.measuring.benchmark_trials import Benchmarks, run_benchmarks, run_side
from tailwatch_workers.measuring.driving import Driver, Window
from tailwatch_workers.measuring.failures import CommitError, GeneratorError
from tailwatch_workers.measuring.generator import Schedule
from tailwatch_workers.measuring.installing import Installer
from tailwatch_workers.measuring.pairing import Choice
from tailwatch_workers.measuring.provisions import NO_PROVISIONS, Provisions
from tailwatch_workers.measuring.replays import send_replay
from tailwatch_workers.measuring.scraping import with_printed_annotations
from tailwatch_workers.measuring.setups import set_up
from tailwatch_workers.measuring.sides import Installed
from tailwatch_workers.measuring.sources import Source
from tailwatch_workers.measuring.targets import RunningTarget, Stage
from tailwatch_workers.measuring.tool_checks import prepare_tools
from tailwatch_workers.measuring.watching import showing_as

MAX_ATTEMPTS = 3
# A repeat cannot mend these, and no figure from such a trial means anything.
_LASTING_FAULTS = {"ports", "descriptors"}
_RESTARTED = Problem(
    code="restarted",
    message="The target was started afresh, since the soak's worker had stopped.",
    invalidates=False,
)

Running = Mapping[Side, RunningTarget]
Observer = Callable[[Host, Running], AbstractContextManager[Running]]
"""Surrounds a window of load, and gives the targets that are to get it."""


@dataclass
class _Notes:
    """A round, while it is being measured."""

    host: Host
    seed: int
    order: list[Side]
    trials: dict[Side, Trial] = field(default_factory=dict)
    windows: list[Window] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    service_version: str = ""
    shown_as: str = ""
    """The scenario that its live figures are of. Without one, it has none."""

    def __post_init__(self) -> None:
        self._began, self._ticks = time.monotonic(), self.host.cpu_ticks()

    def as_round(self, name: str, choice: Choice) -> Round:
        stolen, ticks = (
            now - was for now, was in zip(self.host.cpu_ticks(), self._ticks, strict=True)
        )
        return Round(
            scenario=name,
            pairing=choice.pairing,
            slice_ns=choice.slice_ns,
            seed=self.seed,
            order=self.order,
            seconds=time.monotonic() - self._began,
            steal=stolen / max(1, ticks),
            clock_uncertainty_ns=max(
                (each.clock_uncertainty_ns for each in self.windows), default=0
            ),
            problems=self.problems + [each for window in self.windows for each in window.problems],
            service_version=self.service_version,
            trials=self.trials,
        )


class Bench:
    def __init__(
        self,
        hosts: Hosts,
        report: Callable[[str], None],
        provisions: Provisions = NO_PROVISIONS,
        seed: int | None = None,
    ) -> None:
        self._hosts = hosts
        self._report = report
        self._provisions = provisions
        self._random = random.Random(seed)
        self._installer = Installer(hosts, provisions, report)
        self._driver = Driver(hosts)
        self._sides: dict[Side, Installed] = {}

    def install(self, sources: Mapping[Side, Source], label: str = "") -> None:
        """Build each side, and give it a folder. Those that it has under `label` are kept."""
        for host in self._hosts.all:
            host.hide(secret.value for secret in self._provisions.secrets.known.values())
        self._sides = {}
        self._sides = self._installer.install(sources, label)

    def prepare_tools(self, scenarios: Mapping[str, Scenario]) -> None:
        head = self._sides["head"].source
        setting_up = partial(set_up, source=head, provisions=self._provisions, report=self._report)
        prepare_tools(scenarios, head, self._driver.hosts_for, setting_up)

    def round(
        self, name: str, scenario: Scenario, choice: Choice, baseline: Scenario | None = None
    ) -> Round:
        """A round that the generator spoiled is repeated. The last try is kept, and marked.

        In whole trials, base can run another scenario: the `baseline`.
        """
        own = self._suit(scenario, baseline)
        if scenario.command:
            host, sides = self._hosts.target, self._sides
            return self._command_round(
                name,
                scenario,
                {side: side for side in sides},
                lambda side: run_side(host, sides[side], name, own[side], self._random),
            )
        self._send_replays(scenario)
        if baseline:
            self._send_replays(baseline)
        if scenario.capacity:
            self._provisions.expect(len(self._sides) * scenario.longest_load)
        seconds = 0.0
        for attempt in range(1, MAX_ATTEMPTS + 1):
            with self._hosts.reserved(self._say_waiting):
                result = self._attempt(name, own, choice)
            seconds += result.seconds
            faults = [problem for problem in result.problems if problem.invalidates]
            if not faults:
                break
            if attempt < MAX_ATTEMPTS:
                self._report(f"Repeating a round: {faults[0].message}")
        _require_load(result)
        return result.model_copy(update={"seconds": seconds, "attempts": attempt})

    def variants_round(self, name: str, scenario: Scenario) -> Round:
        """In head's build, with the command's first variant as base and its second as head."""
        assert scenario.command is not None
        self._suit(scenario)
        first, second = scenario.command.variant_names
        variants: dict[Side, str] = {"base": first, "head": second}
        run = partial(run_benchmarks, self._hosts.target, self._sides["head"], name, scenario)
        return self._command_round(name, scenario, variants, lambda side: run(variants[side]))

    def _command_round(
        self,
        name: str,
        scenario: Scenario,
        called: Mapping[Side, str],
        run: Callable[[Side], Benchmarks],
    ) -> Round:
        assert scenario.command is not None
        runs = len(self._sides) * (len(scenario.command.variants) or 1)
        with self._hosts.reserved(self._say_waiting):
            self._provisions.expect(runs * scenario.command.timeout)
            order = self._random.sample(sorted(called), len(called))
            notes = _Notes(self._hosts.target, self._random.getrandbits(31), order)
            for side in order:
                found = run(side)
                notes.trials[side] = found.trial()
                notes.problems += found.problems(side, called[side])
            return notes.as_round(name, Choice("sequential"))

    @contextmanager
    def soaking(self, name: str, scenario: Scenario, done: int) -> Iterator[Iterator[Round]]:
        """One start of head, and as many windows on it as are taken. Each is a round."""

        def windows(running: Mapping[Side, RunningTarget]) -> Iterator[Round]:
            each, problems = scenario, [_RESTARTED] if done else []
            while True:
                notes, choice = self._begin(name), Choice("sequential")
                self._drive(running, each, choice, notes)
                measured = notes.as_round(name, choice)
                _require_load(measured)
                yield measured.model_copy(update={"problems": problems + measured.problems})
                each, problems = scenario.model_copy(update={"warmup": 0}), []

        self._suit(scenario)
        self._send_replays(scenario)
        with self._hosts.reserved(self._say_waiting):
            self._provisions.expect((scenario.windows - done) * scenario.longest_window)
            with self._started(["head"], scenario) as running:
                yield windows(running)

    @contextmanager
    def extra_rounds(
        self, name: str, scenario: Scenario
    ) -> Iterator[Callable[[Choice, Observer], Round]]:
        """For no verdict, so none is repeated. An alert may be waiting, so they take one turn."""

        def extra_round(choice: Choice, observer: Observer) -> Round:
            notes = self._begin()
            for sides in [notes.order] if choice.slice_ns else [[side] for side in notes.order]:
                with (
                    self._started(sides, scenario) as running,
                    observer(self._hosts.target, running) as observed,
                ):
                    self._drive(observed, scenario, choice, notes)
            return notes.as_round(name, choice)

        self._suit(scenario)
        self._send_replays(scenario)
        with self._hosts.reserved(self._say_waiting):
            yield extra_round

    @contextmanager
    def holding(self, scenario: Scenario) -> Iterator[RunningTarget]:
        """One start of head, for a caller that sends its own load for the scenario's duration."""
        with self._hosts.reserved(self._say_waiting), self._started(["head"], scenario) as running:
            yield running["head"]

    def pause(self, ns: int) -> None:
        self._report(f"Pausing for {format_duration(ns)} between scenarios")
        self._provisions.expect(ns)
        time.sleep(ns / SECOND)

    def _suit(self, scenario: Scenario, baseline: Scenario | None = None) -> dict[Side, Scenario]:
        """A sweep's point may have a build and a target of its own."""
        own: dict[Side, Scenario] = {"base": baseline or scenario, "head": scenario}
        self._sides = self._installer.suited_to(own)
        return own

    def _send_replays(self, scenario: Scenario) -> None:
        for load in scenario.load:
            if load.replay:
                for host in self._driver.hosts_for(load):
                    send_replay(host, load.replay, self._sides["head"].source)

    def _say_waiting(self) -> None:
        self._report("Waiting for another measurement on this machine")

    def _begin(self, shown_as: str = "") -> _Notes:
        order = self._random.sample(sorted(self._sides), len(self._sides))
        return _Notes(self._hosts.target, self._random.getrandbits(31), order, shown_as=shown_as)

    def _attempt(self, name: str, own: Mapping[Side, Scenario], choice: Choice) -> Round:
        notes = self._begin(name)
        for sides in [notes.order] if choice.slice_ns else [[side] for side in notes.order]:
            with self._started(sides, own[sides[0]]) as running:
                self._drive(running, own[sides[0]], choice, notes)
            for side, stopped in running.items():
                trial, unread = with_printed_annotations(notes.trials[side], stopped, own[side])
                notes.trials[side] = trial
                notes.problems += unread
        return notes.as_round(name, choice)

    @contextmanager
    def _started(
        self, sides: Sequence[Side], scenario: Scenario
    ) -> Iterator[dict[Side, RunningTarget]]:
        host, targets = self._hosts.target, [s.source.spec.target for s in self._sides.values()]
        for source in (self._sides[side].source for side in sides):
            if not source.spec.can_be_loaded:
                raise CommitError(source.commit, "its spec has no target to send load to")
        beside = any(each.upstream or each.helpers for each in targets)
        placement = partial(self._driver.placement, scenario=scenario, upstream=beside)
        drain = max(load.timeout for load in scenario.load)
        window = 2 * (scenario.longest_load + drain) + 5 * MINUTE
        lifetime = scenario.windows * window + sum(each.longest_preparation for each in targets)
        stage = Stage(self._hosts, scenario, placement, lifetime, self._provisions)
        with ExitStack() as stack:
            running = {side: stack.enter_context(stage.start(self._sides[side])) for side in sides}
            if any(each.process for each in running.values()):
                stack.enter_context(host.stopping("awake"))
                keep_awake = (host.places.binaries / "tailwatch-agent", "keep-awake")
                host.spawn("awake", keep_awake, cpus=placement(host).target, deadline_ns=lifetime)
            yield running

    def _drive(
        self,
        running: Mapping[Side, RunningTarget],
        scenario: Scenario,
        choice: Choice,
        notes: _Notes,
    ) -> None:
        # Shuffled again, so that starting first and being the generator's first are unrelated.
        driven = self._random.sample(list(running), len(running))
        targets = [running[side] for side in driven]
        destinations = [each.destination for each in targets]
        schedule = Schedule(scenario, destinations, choice.slice_ns, notes.seed)
        show = showing_as(self._provisions.live, notes.shown_as, driven)
        window = self._driver.drive(targets, schedule, rest=choice.rests, show=show)
        notes.windows.append(window)
        notes.trials |= zip(driven, window.trials, strict=True)
        notes.service_version = targets[0].version


def _require_load(measured: Round) -> None:
    for problem in measured.problems:
        if problem.invalidates and problem.code in _LASTING_FAULTS:
            raise GeneratorError(f"The generator could not make the load: {problem.message}")
