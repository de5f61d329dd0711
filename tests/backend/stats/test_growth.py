import itertools
import random

import pytest

from tailwatch.core.stats.growth import growth_exponent
from tailwatch.core.stats.unpaired import judge_unpaired
from tailwatch.core.verdict import Rule

SIZES = (100, 1000, 10_000)


def exponent_of(cost, sizes=SIZES, **options):
    return growth_exponent(sizes, tuple(map(cost, sizes)), **options)


@pytest.mark.parametrize("exponent", [0.5, 1, 2, 3])
@pytest.mark.parametrize("overhead", [0, 0.001, 0.05])
def test_a_fixed_part_does_not_hide_the_exponent(exponent, overhead):
    sizes = (1250, 2500, 5000, 10_000) if exponent > 2 else SIZES
    found = exponent_of(lambda size: overhead + (size / 10_000) ** exponent, sizes)
    assert found == pytest.approx(exponent, abs=0.12)


def test_noise_on_a_flat_cost_is_not_read_as_growth():
    noise = random.Random(1)
    found = [exponent_of(lambda _: noise.lognormvariate(0, 0.05)) for _ in range(300)]
    assert max(map(abs, found)) < 0.25


def test_a_rate_falls_as_its_cost_rises_and_rises_by_its_plain_slope():
    assert exponent_of(lambda size: 1 / (500 + size), higher_is_better=True) == pytest.approx(
        -1, abs=0.05
    )
    half_serial = exponent_of(lambda n: 1 / (0.5 + 0.5 / n), (1, 2, 4), higher_is_better=True)
    assert half_serial == pytest.approx(0.34, abs=0.01)


def test_two_sizes_or_a_zero_have_no_exponent():
    assert growth_exponent((1, 2), (1, 2)) is None
    assert growth_exponent(SIZES, (0, 1, 2)) is None


def test_an_unpaired_interval_misses_in_at_most_5_percent_of_all_orders():
    values, missed = range(1, 13), []
    for base in itertools.combinations(values, 6):
        found = judge_unpaired(base, sorted(set(values) - set(base)), Rule(None))
        missed.append(not found.low <= 0 <= found.high)
    # The exact test's next step, of 60 orders, would be over 5%.
    assert (sum(missed), len(missed)) == (38, 924)


def test_unpaired_verdicts():
    base, rule = [100 + each / 10 for each in range(12)], Rule(0.05)
    assert judge_unpaired(base, [each * 1.2 for each in base], rule).verdict == "regressed"
    assert judge_unpaired(base, base[::-1], rule).verdict == "unchanged"
    assert judge_unpaired(base[:2], [500, 600], rule).verdict == "inconclusive"
