"""Chooses the CPUs for the target, its upstream and the generators."""

from collections.abc import Sequence
from dataclasses import dataclass

from tailwatch_workers.hosts.agent_replies import Cpu
from tailwatch_workers.hosts.channel import HostError


@dataclass(frozen=True)
class Placement:
    target: list[int]
    upstream: list[int]
    generator_workers: list[int]
    """A CPU for each of the generator's workers, if they run on this host."""
    crowded: bool
    """Whether some worker shares its core, and so must sleep instead of spinning."""


def _physical_cores(cpus: Sequence[Cpu]) -> list[list[int]]:
    cores: dict[tuple[int, int, int], list[int]] = {}
    for cpu in cpus:
        cores.setdefault((cpu.node, cpu.package, cpu.core), []).append(cpu.id)
    if len(cores) == 1:
        # Two threads of one core still keep target and generator from pre-empting each other.
        return [[cpu.id] for cpu in cpus]
    return [cores[key] for key in sorted(cores)]


def place(cpus: Sequence[Cpu], workers: int, *, target: bool, upstream: bool) -> Placement:
    """Generator workers take whole cores from the end, and the target takes the rest."""
    cores = _physical_cores(cpus)
    spare = len(cores) - target
    taken = max(1, min(workers, spare)) if workers else 0
    for_workers = cores[len(cores) - taken :]
    rest = cores[: len(cores) - taken] or cores
    for_upstream = rest.pop() if upstream and len(rest) > 1 else rest[-1]
    return Placement(
        target=[cpu for core in rest for cpu in core],
        upstream=for_upstream,
        generator_workers=[for_workers[i % taken][0] for i in range(workers)],
        crowded=workers > spare,
    )


def choose_cores(
    cpus: Sequence[Cpu], free: Sequence[int], count: int | None, node: int | None
) -> list[int]:
    """Pick `count` whole physical cores from `free`, in one NUMA node if they fit."""
    nodes = {cpu.id: cpu.node for cpu in cpus}
    cores = [core for core in _physical_cores(cpus) if core[0] in free]
    if node is not None:
        cores = [core for core in cores if nodes[core[0]] == node]
    if len(cores) < (count or 1):
        where = "" if node is None else f" in NUMA node {node}"
        raise HostError(
            f"The spec asks for {count or 1} of the target host's cores{where}, "
            f"and {len(cores)} are free for the target.",
            "unsuitable",
        )
    if count:
        by_node = ([c for c in cores if nodes[c[0]] == n] for n in sorted(set(nodes.values())))
        # Take them from the end, because the first core handles most interrupts.
        cores = next((own for own in by_node if len(own) >= count), cores)[-count:]
    return [cpu for core in cores for cpu in core]
