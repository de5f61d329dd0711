from hypothesis import given, settings
from hypothesis import strategies as st

from tailwatch.core.results.downsample import downsample


@settings(derandomize=True, deadline=None)
@given(st.lists(st.floats(-1e9, 1e9), min_size=1, max_size=300), st.integers(10, 100))
def test_the_ends_the_extremes_and_what_is_asked_for_are_kept(values, most):
    asked = len(values) // 2
    kept = downsample([values], most, [asked])
    assert kept == sorted(set(kept))
    assert len(kept) <= most + 1
    assert {0, asked, len(values) - 1, values.index(max(values)), values.index(min(values))} <= {
        *kept
    }


def test_lone_spikes_survive_in_every_column():
    first, second = [1.0] * 10_000, [1.0] * 10_000
    first[1234], first[7001], second[4321] = 3, 2, 0.5
    assert {1234, 4321, 7001} <= set(downsample([first, second], 100))
