"""Runs a whole search for costly inputs on one start of one commit."""

from collections.abc import Callable, Mapping

from tailwatch.core.errors import TailwatchError
from tailwatch.core.results.costly import CostlyResult, DirectionResult
from tailwatch.core.spec.model import Spec
from tailwatch.core.spec.scenario import Scenario
from tailwatch_workers.measuring.common.sources import Source
from tailwatch_workers.measuring.costly.directions import directions
from tailwatch_workers.measuring.costly.probe import Prober
from tailwatch_workers.measuring.costly.scenarios import (
    guarding_scenario,
    require_own_target,
    starting_point,
)
from tailwatch_workers.measuring.costly.search import Search, SearchLimits
from tailwatch_workers.measuring.costly.study import Study
from tailwatch_workers.measuring.rounds.measurer import Measurer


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
    search = None
    try:
        with measurer.running_head(
            start.model_copy(update={"duration": bounds.budget_ns})
        ) as running:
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
