from tailwatch_workers.hosts.agent_replies import Cpu
from tailwatch_workers.measuring.targets.cpu_placement import place


def cpus(cores, threads=1):
    return [Cpu(id=i, core=i % cores, package=0, node=0) for i in range(cores * threads)]


def test_two_cores_are_one_each():
    placed = place(cpus(2), 1, target=True, upstream=True)
    assert (placed.target, placed.upstream, placed.generator_workers) == ([0], [0], [1])
    assert not placed.crowded


def test_the_target_never_shares_a_physical_core_with_a_worker_or_its_upstream():
    placed = place(cpus(4, threads=2), 2, target=True, upstream=True)
    assert (placed.target, placed.upstream, placed.generator_workers) == ([0, 4], [1, 5], [2, 3])


def test_workers_that_must_share_a_core_are_told_to_sleep():
    assert place(cpus(1), 1, target=True, upstream=False).crowded
    crowded = place(cpus(2), 2, target=True, upstream=False)
    assert (crowded.target, crowded.generator_workers, crowded.crowded) == ([0], [1, 1], True)
