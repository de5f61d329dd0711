"""Which CPUs the target, its upstream and the generators get."""

from collections.abc import Sequence
from dataclasses import dataclass

from tailwatch_workers.hosts.host import Cpu


@dataclass(frozen=True)
class Placement:
    target: list[int]
    upstream: list[int]
    generator_workers: list[int]
    """A CPU for each of the generator's workers, if they run on this host."""
    crowded: bool
    """Some worker shares its core, so it must sleep instead of spinning."""


def _physical_cores(cpus: Sequence[Cpu]) -> list[list[int]]:
    cores: dict[tuple[int, int, int], list[int]] = {}
    for cpu in cpus:
        cores.setdefault((cpu.node, cpu.package, cpu.core), []).append(cpu.id)
    if len(cores) == 1:
        # Two threads of one core still keep the two sides from pre-empting each other.
        return [[cpu.id] for cpu in cpus]
    return [cores[key] for key in sorted(cores)]


def place(cpus: Sequence[Cpu], workers: int, *, target: bool, upstream: bool) -> Placement:
    """Workers take whole cores from the end, leaving siblings idle. The target takes the rest."""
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
