import math

import numpy as np

from tailwatch.core.stats.warmup import first_cheap, first_warm, has_reached, last_gain, trend

# A JVM's latency and CPU for each request, in µs. It rests on a plateau while it still compiles.
JVM = [(27551, 5416), (6042, 920), (301, 492), (255, 609), (257, 443), (237, 1523), (222, 265)]
JVM += [(217, 243), (208, 233)]


def probed(costs):
    """The trend where probing stops, and the index of the first warm probe."""
    probes = []
    for each in costs:
        probes.append([each])
        if found := trend(probes):
            return found, first_warm(probes)
    return None, None


def test_a_compiled_server_is_level_at_once_despite_noise():
    rng = np.random.default_rng(0)
    found = [probed(100 * rng.normal(1, 0.025, (10, 2))) for _ in range(200)]
    assert found.count(("level", 0)) >= 190


def test_a_machine_that_was_a_little_slow_at_first_costs_later_starts_nothing():
    assert probed([(120, 120), *[(100, 100)] * 3]) == ("level", 0)
    assert probed([(160, 160), *[(100, 100)] * 3]) == ("level", 1)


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


def test_cpu_that_no_reply_waits_for_may_be_a_compiler_whose_gains_are_yet_to_come():
    node = [(289, 429), (269, 472), (277, 467), (270, 450), (265, 440), (225, 300), (220, 250)]
    assert probed([*node, (218, 245), (221, 250)]) == ("level", 5)
    assert probed([(100, 300)] * 8) == ("level", 0)


def test_a_later_start_is_warm_once_its_compiler_has_finished_too():
    level = [(215, 245), (215, 245)]
    assert has_reached([(225, 270), (210, 240)], level)
    assert not has_reached([(225, 270), (230, 480)], level)


def test_flat_out_stretches_show_a_gain_that_is_still_going_on():
    express = [[745, 930], [681, 785], [673, 767], [550, 659], [442, 562]]
    assert (first_cheap(express), first_cheap([*express, [430, 555]])) == (4, 4)
