"""Runs a search for costly inputs. Its budget goes to each direction, then to undecided ones."""

import random
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from tailwatch.core.errors import TailwatchError
from tailwatch.core.quantities import SECOND
from tailwatch.core.results.costly import CostlyResult, DirectionResult
from tailwatch.core.spec.model import Spec
from tailwatch.core.spec.scenario import Scenario
from tailwatch.core.spec.shape import Shape
from tailwatch_workers.measuring.common.sources import Source
from tailwatch_workers.measuring.costly.directions import Direction, directions
from tailwatch_workers.measuring.costly.probe import Cost, Prober
from tailwatch_workers.measuring.costly.scenarios import (
    guarding_scenario,
    require_own_target,
    starting_point,
)
from tailwatch_workers.measuring.costly.study import Probe, Study
from tailwatch_workers.measuring.rounds.measurer import Measurer

# This limit keeps one direction that is near a threshold from starving the others.
ROUNDS_AT_A_TIME = 20
MAX_PASSES = 8


@dataclass(frozen=True)
class SearchLimits:
    budget_ns: int
    seed: int
    mixes: int
    max_bytes: int


class _OutOfTimeError(Exception):
    pass


class Search:
    def __init__(
        self,
        ways: Sequence[Direction],
        bounds: SearchLimits,
        probe: Probe,
        report: Callable[[str], None],
        clock: Callable[[], int] = time.monotonic_ns,
    ) -> None:
        self._bounds, self._probe, self._report, self._clock = bounds, probe, report, clock
        chance = random.Random(bounds.seed)
        self._studies = [Study(each, self._in_time, chance) for each in ways]
        self._began = self._ended = clock()

    @property
    def seconds(self) -> float:
        return (self._ended - self._began) / SECOND

    @property
    def studies(self) -> list[Study]:
        """The studies to report. Mixes that were not reached and repeats of a find are omitted."""
        return [
            each
            for each in self._studies
            if each.outcome != "undecided"
            or not (self._repeats_a_find(each) or (each.direction.mixed and not each.is_suspect))
        ]

    @property
    def mixes_left(self) -> int:
        left = set(self._studies) - set(self.studies)
        return sum(not self._repeats_a_find(each) for each in left)

    def run(self) -> None:
        alone = [each for each in self._studies if not each.direction.mixed]
        try:
            with suppress(_OutOfTimeError):
                for studies in [alone] * 2 + [self._studies] * MAX_PASSES:
                    for study in studies:
                        self._advance(study)
        finally:
            self._ended = self._clock()

    def _advance(self, study: Study) -> None:
        if study.outcome != "undecided" or self._repeats_a_find(study):
            return
        self._report(f"Growing {study.direction.describe()}")
        if not study.is_surveyed:
            study.survey(self._bounds.max_bytes)
        study.settle(ROUNDS_AT_A_TIME)
        if study.is_costly:
            self._report(f"Shrinking {study.direction.describe()}")
            study.shrink()

    def _repeats_a_find(self, study: Study) -> bool:
        grows = set(study.direction.grows)
        return any(each.is_costly and grows >= set(each.direction.grows) for each in self._studies)

    def _in_time(self, shape: Shape) -> Cost:
        if self._clock() - self._began >= self._bounds.budget_ns:
            raise _OutOfTimeError
        return self._probe(shape)


def search_commit(
    measurer: Measurer,
    source: Source,
    scenarios: Mapping[str, Scenario],
    bounds: SearchLimits,
    report: Callable[[str], None],
) -> CostlyResult:
    require_own_target(source.spec)
    name, start = starting_point(scenarios)
    load = start.load[0]
    ways = directions(bounds.seed, bounds.mixes, chunks=load.protocol == "http1")
    result = CostlyResult(head=source.commit, scenario=name, seed=bounds.seed)
    measurer.install({"head": source})
    search, whole_search = None, start.model_copy(update={"duration": bounds.budget_ns})
    try:
        with measurer.running_head(whole_search) as running:
            prober = Prober(running, load)
            prober.warm_up(start.fixed_warmup)
            search = Search(ways, bounds, prober.cost, report)
            search.run()
    except TailwatchError as error:
        result.error = str(error)
    if search:
        result.seconds = round(search.seconds, 1)
        result.directions = [_described(each, source.spec, start) for each in search.studies]
        if search.mixes_left and not result.error:
            left = f"{search.mixes_left} of the {bounds.mixes} mixes"
            result.warnings.append(f"The budget ran out with {left} untried. Raise --budget.")
    return result


def _described(study: Study, spec: Spec, start: Scenario) -> DirectionResult:
    result = study.result()
    if study.smallest:
        result.scenario_name = "_".join(["costly", *result.grows])
        result.scenario = guarding_scenario(spec, start, *study.smallest)
    return result
