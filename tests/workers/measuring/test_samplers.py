"""How often the built-in sampler samples."""

from tailwatch.core.stats.profile_diff import LOOKS
from tailwatch_workers.measuring.profile.samplers import period_of_round


def test_few_rounds_keep_step_with_requests_of_any_one_cost():
    for rounds in LOOKS:
        periods = [period_of_round(number) for number in range(1, rounds + 1)]
        for cost in periods:
            assert sum(abs(period - cost) < cost / 100 for period in periods) <= rounds / 4
