import math

import numpy as np

from tailwatch.stats.warmup import last_gain, trend

# A JVM's latency and CPU for each request, in µs. It rests on a plateau while it still compiles.
JVM = [(27551, 5416), (6042, 920), (301, 492), (255, 609), (257, 443), (237, 1523), (222, 265)]
JVM += [(217, 243), (208, 233)]


def probed(costs):
    """The trend where probing stops, and the index of the first warm probe."""
    probes = []
    for each in costs:
        probes.append([each])
        if found := trend(probes):
            return found, last_gain(probes)
    return None, None


def test_a_compiled_server_is_level_at_once_despite_noise():
    rng = np.random.default_rng(0)
    found = [probed(100 * rng.normal(1, 0.025, (10, 2))) for _ in range(200)]
    assert found.count(("level", 0)) >= 190


def test_a_plateau_while_the_compiler_works_is_not_the_end():
    assert probed(JVM[:-1]) == (None, None)
    assert probed(JVM) == ("level", 6)


def test_a_probe_that_a_neighbour_slowed_is_not_mistaken_for_a_cold_one():
    assert probed([(100, 100), (300, 115), (100, 100)]) == ("level", 0)


def test_a_target_that_could_not_answer_yet_is_cold():
    assert probed([(math.inf, math.inf)] * 2 + [(100, 100)] * 3) == ("level", 2)


def test_a_target_that_keeps_changing_never_levels_off():
    assert probed([(1000 * 0.8**n, 100) for n in range(15)]) == (None, None)
    assert probed([(100 * 1.3**n, 100) for n in range(15)]) == ("slowing_down", 0)


def test_either_side_can_be_the_cold_one():
    probes = [[(100, 100), (latency, 100)] for latency in (400, 200, 100, 100, 100)]
    assert (trend(probes[:4]), trend(probes), last_gain(probes)) == (None, "level", 2)
