"""Simulated profiles: real multinomial sampling, and a machine whose speed wanders."""

import numpy as np
import pytest

from tailwatch.core.results.stack_trees import tree_of
from tailwatch.core.stats.profile_diff import LOOKS, Costs, moved_functions
from tailwatch.core.stats.wait_time import RequestTiming, extra_wait

FLAT = {("main", "serve", f"f{n}"): 1000 / (n + 1) for n in range(40)}


def rounds_of(base, head, count, seed=1, samples=2000):
    random = np.random.default_rng(seed)

    def trial(costs, speed):
        true = np.array(list(costs.values()))
        grain = true.sum() * speed * random.normal(1, 0.003) / samples
        taken = random.multinomial(samples, true / true.sum())
        return Costs(dict(zip(costs, grain * taken, strict=True)), grain)

    speeds = random.lognormal(0, 0.1, count)
    return [(trial(base, speed), trial(head, speed)) for speed in speeds]


def named(base, head, count=20):
    return [(each.function, each.own) for each in moved_functions(rounds_of(base, head, count))]


def test_identical_sides_seldom_get_a_name_however_often_they_are_looked_at():
    accused = 0
    for seed in range(100):
        rounds = rounds_of(FLAT, FLAT, LOOKS[3], seed)
        accused += any(moved_functions(rounds[:count]) for count in LOOKS[:4])
    assert accused <= 5


def test_the_function_that_rose_comes_first_and_its_callers_are_not_named():
    head = FLAT | {("main", "serve", "f9"): 100 + 214, ("main", "serve", "f1"): 200}
    rose, fell = moved_functions(rounds_of(FLAT, head, 20))
    assert (rose.function, fell.function) == ("f9", "f1")
    assert rose.low < 214 < rose.high


@pytest.mark.parametrize(
    "system",
    [("memcpy [libc]",), ("send [libc]", "tcp_sendmsg [kernel]"), ("runtime.mallocgc",)],
)
def test_time_in_the_system_is_charged_to_its_caller(system):
    assert named(FLAT, FLAT | {("main", "serve", "copy", *system): 300}) == [("copy", True)]


def test_a_rise_spread_thinly_over_callees_names_the_innermost_caller_of_all():
    spread = {("main", "serve", "validate", f"rule{n}"): 3 for n in range(100)}
    assert named(FLAT, FLAT | spread) == [("validate", False)]


def test_a_large_rise_is_named_soon_however_much_its_size_varies():
    base = Costs({("serve",): 90, ("find",): 2}, 1)
    heads = [Costs({("serve",): 90, ("find",): cost}, 1) for cost in (200, 900, 350, 250, 700, 400)]
    (found,) = moved_functions([(base, head) for head in heads])
    assert found.function == "find"
    assert 0 < found.low < found.change < found.high


def test_a_caller_is_not_named_for_one_callee_that_is_still_unsure():
    def trial(a, b):
        return Costs({("main", "a"): a, ("main", "b"): b}, 0)

    rounds = [(trial(50, 50), trial(a, 200 - a)) for a in (30, 190, 195, 180)]
    assert moved_functions(rounds) == []


def test_rounds_that_agree_by_chance_on_a_few_samples_name_nothing():
    base, head = Costs({("a",): 49, ("b",): 1}, 1), Costs({("a",): 48, ("b",): 2}, 1)
    assert moved_functions([(base, head)] * 6) == []


@pytest.mark.parametrize(
    ("head", "wait"),
    [
        (RequestTiming((1060, 1070), 55, 0.1), 1000),
        (RequestTiming((60, 570), 50, 0.1), 500),
        (RequestTiming((110, 120), 100, 0.2), None),
        (RequestTiming((400, 500), 100, 0.7), None),
        (RequestTiming((90_000, 90_000), 55, 0.98), None),
    ],
    ids=["a sleep", "rare stalls", "work", "work that queues", "saturated"],
)
def test_only_a_delay_that_the_cpu_cannot_explain_is_off_the_cpu(head, wait):
    assert extra_wait([(RequestTiming((60, 70), 50, 0.1), head)] * 4) == wait


def test_a_tree_that_is_cut_down_keeps_the_heaviest_nodes_and_the_whole_cost():
    tree = tree_of([FLAT], [FLAT, {("other",): 2}], max_nodes=4)
    assert [tree.names[name] for name in tree.name] == ["main", "serve", "f0", "f1"]
    assert tree.parent == [-1, 0, 1, 1]
    assert sum(tree.base) == pytest.approx(sum(FLAT.values()), rel=1e-4)
    assert tree.head[2] == 500
