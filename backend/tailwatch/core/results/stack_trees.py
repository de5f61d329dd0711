"""Merges both sides' stacks into the single tree that is stored."""

import heapq
from collections import defaultdict
from collections.abc import Mapping, Sequence

from tailwatch.core.results.profiles import Stack, Stacks

MAX_NODES = 200_000


def tree_of(
    base: Sequence[Mapping[Stack, float]],
    head: Sequence[Mapping[Stack, float]],
    max_nodes: int = MAX_NODES,
) -> Stacks:
    """Average each side's trials. The lightest nodes beyond `max_nodes` join their callers."""
    nodes: dict[tuple[int, str], int] = {}
    own: list[dict[int, float]] = [defaultdict(float), defaultdict(float)]
    for costs, trials in zip(own, (base, head), strict=True):
        for trial in trials:
            for stack, cost in trial.items():
                node = -1
                for name in stack:
                    node = nodes.setdefault((node, name), len(nodes))
                costs[node] += cost / len(trials)

    keys = list(nodes)
    weights = [own[0][node] + own[1][node] for node in range(len(keys))]
    for node in reversed(range(len(keys))):
        if (parent := keys[node][0]) >= 0:
            weights[parent] += weights[node]
    # A caller weighs at least as much and comes earlier, so it is never the one left out.
    kept = sorted(heapq.nlargest(max_nodes, range(len(keys)), key=weights.__getitem__))
    places = {node: place for place, node in enumerate(kept)}
    for node in reversed(range(len(keys))):
        if node not in places:
            for costs in own:
                costs[keys[node][0]] += costs[node]

    names: dict[str, int] = {}
    indices = [names.setdefault(keys[node][1], len(names)) for node in kept]
    base_costs, head_costs = ([float(f"{costs[node]:.5g}") for node in kept] for costs in own)
    return Stacks(
        names=list(names),
        name=indices,
        parent=[places.get(keys[node][0], -1) for node in kept],
        base=base_costs,
        head=head_costs,
    )
