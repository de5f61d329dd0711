import numpy as np
import pytest

from support.trials import encoded
from tailwatch.core.results.histogram import Histogram


def test_merging_gives_the_percentiles_of_all_the_requests():
    random = np.random.default_rng(1)
    fast, slow = random.lognormal(10, 0.3, 9000), random.lognormal(15, 1, 1000)
    merged, everything = Histogram.merge([encoded(fast), encoded(slow)]), np.hstack([fast, slow])
    assert merged.count == 10_000
    assert merged.mean == pytest.approx(everything.mean(), rel=1e-3)
    for quantile in (0, 0.5, 0.85, 0.99, 1):
        exact = np.quantile(everything, quantile, method="inverted_cdf")
        assert merged.value_at(quantile) == pytest.approx(exact, rel=2e-3)


def test_the_curve_goes_only_as_far_into_the_tail_as_the_data():
    curve = Histogram.merge([encoded(range(1, 1001))]).curve()
    assert curve[0] == (0, 1)
    assert curve[-1] == pytest.approx((0.999, 999), abs=1.01)
    assert Histogram.merge([]).curve() == []
