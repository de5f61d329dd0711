"""Plans a comparison of two variants of one commit: two points of a sweep, or two scenarios."""

from collections.abc import Iterator, Mapping, Sequence

from tailwatch.core.errors import TailwatchError
from tailwatch.core.results.sweeps import Contrast
from tailwatch.core.spec.scenario import Scenario
from tailwatch.core.spec.sweep import SweepCase
from tailwatch.core.spec.sweep_expansion import written_names
from tailwatch_workers.measuring.common.plan import Plan

_Pair = tuple[str, Scenario, Scenario]
"""The name of the comparison, base's scenario and head's scenario."""


def plan_between(scenarios: Mapping[str, Scenario], between: Sequence[str]) -> Plan:
    """`between` holds two scenario names, command variants, or values such as `protocol=http2`."""
    base, head = between
    if base == head:
        raise TailwatchError(f"Both variants are {base}.")
    contrast = Contrast(of="variants", base=base, head=head)
    if commands := dict(_commands_with(scenarios, base, head)):
        return Plan(scenarios=commands, of_variants=True, contrast=contrast)
    if base in scenarios or head in scenarios or "=" not in base + head:
        pairs = [_two_scenarios(scenarios, base, head)]
    else:
        pairs = list(_matching_points(scenarios, _values(base), _values(head)))
    for _, first, second in pairs:
        if first.tool != second.tool:
            tools = f"{first.tool} and {second.tool}"
            raise TailwatchError(f"The figures of {tools} do not mean the same.")
        if first.soak or second.soak:
            raise TailwatchError("A soak has no baseline. Use `tailwatch measure`.")
    # Outside a curve, a point that watched only growth needs the default metrics instead.
    in_curves = {point for _, _, each in pairs for point in each.curve}
    plan = Plan(
        scenarios={
            name: each if name in in_curves or each.curve else each.between_variants()
            for name, _, each in pairs
        },
        baselines={name: each for name, each, _ in pairs if not each.curve},
        contrast=contrast,
    )
    # One generator cannot alternate between two different loads, so slicing is not possible.
    return plan.changed(pairing="sequential")


def _commands_with(
    scenarios: Mapping[str, Scenario], base: str, head: str
) -> Iterator[tuple[str, Scenario]]:
    for name, each in scenarios.items():
        if each.command and each.command.variants.keys() == {base, head}:
            command = each.command.model_copy(update={"baseline": base})
            yield name, each.between_variants().model_copy(update={"command": command})


def _two_scenarios(scenarios: Mapping[str, Scenario], base: str, head: str) -> _Pair:
    for name in (base, head):
        points = [n for n, each in scenarios.items() if each.case and each.case.sweep == name]
        if points or (name in scenarios and scenarios[name].curve):
            example = next(iter(points or scenarios[name].curve))
            raise TailwatchError(f"{name} is a sweep. Name one of its points, such as {example}.")
        if name not in scenarios:
            known = ", ".join(written_names(scenarios))
            raise TailwatchError(f"There is no scenario {name!r}. The spec has: {known}")
    second = scenarios[head]
    alone = second.case and second.case.model_copy(update={"sweep": head, "values": []})
    return head, scenarios[base], second.model_copy(update={"case": alone})


def _values(text: str) -> dict[str, str]:
    pairs = [each.partition("=") for each in text.split(",")]
    if not all(name.strip() and value.strip() for name, _, value in pairs):
        raise TailwatchError(f"{text!r} is neither a scenario nor values such as protocol=http2.")
    return {name.strip(): value.strip() for name, _, value in pairs}


def _matching_points(
    scenarios: Mapping[str, Scenario], base: dict[str, str], head: dict[str, str]
) -> Iterator[_Pair]:
    """Pair up the points that agree in all other parameters, and name each pair by those."""
    if base.keys() != head.keys():
        raise TailwatchError("The two variants must give values to the same parameters.")
    cases = [(each.case, each) for each in scenarios.values() if each.case]

    def rest(case: SweepCase) -> SweepCase:
        return case.model_copy(update={"values": [v for v in case.values if v[0] not in head]})

    firsts = {rest(case).name: each for case, each in cases if case.has(base)}
    seconds = [(case, each) for case, each in cases if case.has(head) and rest(case).name in firsts]
    if not seconds:
        known = ", ".join(dict.fromkeys("=".join(v) for case, _ in cases for v in case.values))
        raise TailwatchError(f"No sweep has both variants. The values are: {known or 'none'}")
    renamed = {case.name: rest(case).name for case, _ in seconds}
    for case, each in seconds:
        points = {renamed[name]: size for name, size in case.points.items()}
        own = rest(case).model_copy(update={"points": points})
        yield own.name, firsts[own.name], each.model_copy(update={"case": own})
