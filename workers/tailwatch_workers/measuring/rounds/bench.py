"""Hosts made ready for two commits, yielding the rounds of one start at a time."""

import random
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from itertools import product

from tailwatch.core.quantities import MINUTE, SECOND
from tailwatch.core.results.rounds import Problem, Round, Side
from tailwatch.core.spec.scenario import Scenario
from tailwatch.core.units import format_duration
from tailwatch_workers.hosts.host import Host
from tailwatch_workers.hosts.roles import Hosts
from tailwatch_workers.measuring.builds.host_setup import set_up
from tailwatch_workers.measuring.builds.installer import Installer
from tailwatch_workers.measuring.common.context import NO_PROVISIONS, Provisions
from tailwatch_workers.measuring.common.errors import CommitError, GeneratorError
from tailwatch_workers.measuring.common.sides import Installed
from tailwatch_workers.measuring.common.sources import Source
from tailwatch_workers.measuring.load.input_files import send_load_files
from tailwatch_workers.measuring.load.neighbours import keeping_awake
from tailwatch_workers.measuring.load.tool_checks import prepare_tools
from tailwatch_workers.measuring.load.window import Driver
from tailwatch_workers.measuring.rounds.benchmark_trials import Benchmarks, run_benchmarks, run_side
from tailwatch_workers.measuring.rounds.memory_growth import SOAK_RESTARTED, measure_memory
from tailwatch_workers.measuring.rounds.pairing import Choice
from tailwatch_workers.measuring.rounds.slicing_check import MAX_CHECKS
from tailwatch_workers.measuring.rounds.starts import RoundTimer, Start, joined
from tailwatch_workers.measuring.rounds.time_budget import ROUNDS_IN_A_COSTLY_START, Effort
from tailwatch_workers.measuring.rounds.timed_rounds import time_start
from tailwatch_workers.measuring.rounds.warmup import as_window, learn_warmup, warm_up
from tailwatch_workers.measuring.targets.lifecycle import RunningTarget, Stage
from tailwatch_workers.measuring.targets.scraper import with_printed_annotations

MAX_ATTEMPTS = 3
# A repeat cannot mend these, and no figure from such a trial means anything.
_LASTING_FAULTS = {"ports", "descriptors"}
_RESTARTED = Problem(
    code=SOAK_RESTARTED,
    message="The target was started afresh, since the soak's worker had stopped.",
    invalidates=False,
)
_FIRST_EFFORT = Effort()

Running = Mapping[Side, RunningTarget]
Observer = Callable[[Host, Running], AbstractContextManager[Running]]
"""Surrounds a window of load, and gives the targets that are to get it."""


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

    def rounds(
        self,
        name: str,
        scenario: Scenario,
        choice: Choice,
        effort: Effort = _FIRST_EFFORT,
        baseline: Scenario | None = None,
    ) -> list[Round]:
        """Those of one start of each side. In whole trials, base can run a `baseline` scenario.

        If the generator spoiled them all, the start is repeated. The last try is kept, and marked.
        """
        own = self._suit(scenario, baseline)
        if scenario.command:
            host, sides = self._hosts.target, self._sides
            measured = self._command_round(
                name,
                scenario,
                {side: side for side in sides},
                lambda side: run_side(host, sides[side], name, own[side], self._random),
            )
            return [measured]
        if scenario.capacity:
            self._provisions.expect(len(self._sides) * scenario.longest_load)
        seconds = 0.0
        for attempt in range(1, MAX_ATTEMPTS + 1):
            with self._hosts.reserved(self._say_waiting):
                timer = RoundTimer(self._hosts.target)
                rounds = self._attempt(name, own, choice, effort)
                spent = timer.read()
            seconds += spent["seconds"]
            timed = [each for each in rounds if each.purpose == "timing"]
            if any(each.valid for each in timed) or attempt == MAX_ATTEMPTS:
                break
            fault = next(problem for problem in timed[0].problems if problem.invalidates)
            self._report(f"Repeating a round: {fault.message}")
            effort = replace(effort, warmup=timed[0].warmup)
            choice = choice.with_slice(timed[0].slice_ns or 0)
        for each in timed:
            _require_load(each)
        facts = spent | {"seconds": seconds / len(timed), "attempts": attempt}
        numbered = [
            each.model_copy(update=facts | {"number_in_start": n, "rounds_in_start": len(timed)})
            for n, each in enumerate(timed, 1)
        ]
        # Checks come first, since a worker may stop after a start's last round.
        checks = [each for each in rounds if each.purpose != "timing"]
        return [each.model_copy(update={"number_in_start": 0}) for each in checks] + numbered

    def memory_round(
        self, name: str, scenario: Scenario, baseline: Scenario | None = None
    ) -> Round:
        """Each side has a start of its own, so that it gets all the requests that it can take."""
        own, host, parts = self._suit(scenario, baseline), self._hosts.target, []
        self._report(f"{name}: measuring memory growth")
        with self._hosts.reserved(self._say_waiting):
            timer = RoundTimer(host)
            for side in self._shuffled_sides():
                with self._started(name, [side], own[side]) as start:
                    parts.append(measure_memory(start, host.machine.memory_bytes))
            return joined(parts).model_copy(update=timer.read() | {"purpose": "memory"})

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
            timer = RoundTimer(self._hosts.target)
            found = {side: run(side) for side in order}
            measured = Round(
                scenario=name,
                pairing="sequential",
                seed=self._random.getrandbits(31),
                order=order,
                seconds=0,
                problems=[p for side in order for p in found[side].problems(side, called[side])],
                trials={side: each.trial() for side, each in found.items()},
            )
            return measured.model_copy(update=timer.read())

    @contextmanager
    def soaking(self, name: str, scenario: Scenario, done: int) -> Iterator[Iterator[Round]]:
        """One start of head, and as many windows on it as are taken. Each is a round."""

        def windows(start: Start) -> Iterator[Round]:
            each, choice, warmup = scenario, Choice("sequential"), None
            problems = [_RESTARTED] if done else []
            if scenario.warmup is None:
                warmup, _ = learn_warmup(start, choice, self._report)
                each = as_window(scenario, scenario.duration)
            while True:
                timer = RoundTimer(self._hosts.target)
                measured = start.window(each, choice)
                _require_load(measured)
                facts = {"problems": problems + measured.problems, "warmup": warmup}
                yield measured.model_copy(update=timer.read() | facts)
                each, problems = scenario.model_copy(update={"warmup": 0}), []

        self._suit(scenario)
        with self._hosts.reserved(self._say_waiting):
            self._provisions.expect((scenario.windows - done) * scenario.longest_window)
            with self._started(name, ["head"], scenario) as start:
                yield windows(start)

    @contextmanager
    def extra_rounds(
        self, name: str, scenario: Scenario
    ) -> Iterator[Callable[[Choice, Observer], Round]]:
        """For no verdict, so none is repeated. An alert may be waiting, so they take one turn."""
        is_auto, learned = scenario.warmup is None, None
        load = as_window(scenario, scenario.duration) if is_auto else scenario

        def extra_round(choice: Choice, observer: Observer) -> Round:
            nonlocal learned
            timer, seed, parts = RoundTimer(self._hosts.target), self._random.getrandbits(31), []
            for sides in self._turns(choice):
                with self._started(name, sides, scenario) as start:
                    if learned:
                        warm_up(start, learned, choice)
                    elif is_auto:
                        learned, _ = learn_warmup(start, choice, self._report)
                    with observer(self._hosts.target, start.running) as observed:
                        profiled = replace(start.unshown(), running=observed)
                        parts.append(profiled.window(load, choice, seed))
            return joined(parts).model_copy(update=timer.read())

        self._suit(scenario)
        with self._hosts.reserved(self._say_waiting):
            yield extra_round

    @contextmanager
    def holding(self, scenario: Scenario) -> Iterator[RunningTarget]:
        """One start of head, for a caller that sends its own load for the scenario's duration."""
        self._send_load_files(scenario)
        with (
            self._hosts.reserved(self._say_waiting),
            self._started("", ["head"], scenario) as start,
        ):
            yield start.running["head"]

    def pause(self, ns: int) -> None:
        self._report(f"Pausing for {format_duration(ns)} between scenarios")
        self._provisions.expect(ns)
        time.sleep(ns / SECOND)

    def _suit(self, scenario: Scenario, baseline: Scenario | None = None) -> dict[Side, Scenario]:
        """A sweep's point may have a build and a target of its own."""
        own: dict[Side, Scenario] = {"base": baseline or scenario, "head": scenario}
        self._sides = self._installer.suited_to(own)
        for each in filter(None, (scenario, baseline)):
            self._send_load_files(each)
        return own

    def _send_load_files(self, scenario: Scenario) -> None:
        for load in scenario.load:
            for host in self._driver.hosts_for(load):
                send_load_files(host, load, self._sides["head"].source)

    def _say_waiting(self) -> None:
        self._report("Waiting for another measurement on this machine")

    def _shuffled_sides(self) -> list[Side]:
        return self._random.sample(sorted(self._sides), len(self._sides))

    def _turns(self, choice: Choice) -> list[list[Side]]:
        """The sides that run at the same time, for each turn of a round."""
        order = self._shuffled_sides()
        return [order] if choice.slice_ns else [[side] for side in order]

    def _attempt(
        self, name: str, own: Mapping[Side, Scenario], choice: Choice, effort: Effort
    ) -> list[Round]:
        turns: list[list[Round]] = []
        for sides in self._turns(choice):
            with self._started(name, sides, own[sides[0]]) as start:
                rounds = time_start(start, choice, effort, turns[0] if turns else [], self._report)
            for measured, (side, stopped) in product(rounds, start.running.items()):
                printing = (measured.trials[side], stopped, own[side], start.sent[side])
                measured.trials[side], unread = with_printed_annotations(*printing)
                measured.problems = measured.problems + unread
            turns.append(rounds)
        return [joined(parts) for parts in zip(*turns, strict=True)]

    @contextmanager
    def _started(self, name: str, sides: Sequence[Side], scenario: Scenario) -> Iterator[Start]:
        host, targets = self._hosts.target, [s.source.spec.target for s in self._sides.values()]
        for source in (self._sides[side].source for side in sides):
            if not source.spec.can_be_loaded:
                raise CommitError(source.commit, "its spec has no target to send load to")
        beside = any(each.upstream or each.helpers for each in targets)
        placement = partial(self._driver.placement, scenario=scenario, upstream=beside)
        drain = max(load.timeout for load in scenario.load)
        window = 2 * (scenario.longest_load + drain) + 5 * MINUTE
        windows = scenario.windows + max(ROUNDS_IN_A_COSTLY_START) + MAX_CHECKS
        lifetime = windows * window + sum(each.longest_preparation for each in targets)
        stage = Stage(self._hosts, scenario, placement, lifetime, self._provisions)
        with ExitStack() as stack:
            running = {side: stack.enter_context(stage.start(self._sides[side])) for side in sides}
            neighbours = None
            if any(each.process for each in running.values()):
                # A container's processes are not the agent's, and would pass for neighbours.
                watch = not any(self._sides[side].source.spec.runs_a_container for side in sides)
                awake = keeping_awake(host, placement(host).target, lifetime, watch=watch)
                neighbours = stack.enter_context(awake)
            live = self._provisions.live
            yield Start(name, scenario, running, self._driver, neighbours, self._random, live)


def _require_load(measured: Round) -> None:
    for problem in measured.problems:
        if problem.invalidates and problem.code in _LASTING_FAULTS:
            raise GeneratorError(f"The generator could not make the load: {problem.message}")
