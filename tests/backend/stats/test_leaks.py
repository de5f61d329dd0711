import numpy as np
import pytest

from tailwatch.core.stats.leaks import MemoryGrowth, judge_growth, memory_growth
from tailwatch.core.verdict import Rule

MB = 1e6
REQUESTS = np.geomspace(500, 90_000, 50)


def growth_of(resident):
    return memory_growth(list(zip(REQUESTS, 50 * MB + resident, strict=True)))


def sawtooth(period, height=40 * MB):
    return height * (REQUESTS % period) / period


@pytest.mark.parametrize("kept", [200, 1000, 10_000])
def test_a_steady_leak_has_its_size(kept):
    assert growth_of(kept * REQUESTS).rate == pytest.approx(kept)


def test_a_leak_shows_through_a_sawtooth_and_a_warm_up():
    warm_up = 200 * MB * np.minimum(1, REQUESTS / 10_000)
    found = growth_of(1000 * REQUESTS + sawtooth(4000, 10 * MB) + warm_up)
    assert found.rate == pytest.approx(1000, rel=0.3)


@pytest.mark.parametrize("entries", [1000, 20_000, 59_000])
def test_a_cache_that_fills_is_no_leak(entries):
    assert growth_of(1000 * np.minimum(REQUESTS, entries)).rate == 0


@pytest.mark.parametrize("period", [3000, 11_000, 25_000, 70_000])
def test_a_sawtooth_is_no_leak(period):
    assert growth_of(sawtooth(period)).rate == 0


@pytest.mark.parametrize("at", [10_000, 45_000, 80_000])
def test_a_heap_that_grows_once_is_no_leak(at):
    assert growth_of(60 * MB * (at < REQUESTS)).rate == 0


def test_a_slow_leak_counts_once_a_soak_has_made_it_large():
    assert growth_of(20 * REQUESTS).rate == 0
    soak = [(count, 20 * count) for count in range(10**5, 10**7, 10**5)]
    assert memory_growth(soak).rate == pytest.approx(20)


def test_a_few_thousand_requests_show_only_a_plain_leak():
    assert memory_growth([(count, 5000 * count) for count in range(300, 4000, 300)]) is None
    plain = memory_growth([(count, MB * count) for count in range(300, 4000, 300)])
    assert plain.rate == pytest.approx(MB)


def test_a_few_readings_say_nothing():
    assert memory_growth([(count, count * MB) for count in range(1, 6)]) is None


@pytest.mark.parametrize(
    ("base", "head", "verdict"),
    [
        ((0, 0), (0, 900), "unchanged"),
        ((0, 900), (500, 600), "regressed"),
        ((500, 600), (0, 0), "improved"),
        ((500, 600), (520, 610), "unchanged"),
        ((500, 600), (1000, 1100), "regressed"),
        ((500, 1000), (900, 1000), "inconclusive"),
    ],
)
def test_head_is_judged_against_base(base, head, verdict):
    assert judge_growth(MemoryGrowth(*base), MemoryGrowth(*head), Rule(0.25)).verdict == verdict


def test_a_limit_is_broken_even_if_base_leaks_as_much():
    leak = MemoryGrowth(500, 600)
    assert judge_growth(leak, leak, Rule(None, maximum=200)).broke_limit
    assert judge_growth(leak, leak, Rule(None, maximum=800)).verdict == "unchanged"
