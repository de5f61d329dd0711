import numpy as np
import pytest

from support.series import Score, group, history, plain
from tailwatch.core.stats.history.change_points import detect
from tailwatch.core.stats.history.common_noise import detect_group

pytestmark = pytest.mark.filterwarnings("error", "ignore::ResourceWarning")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def found_near(detections, index=70):
    return [[abs(change.index - index) <= 5 for change in each.changes] for each in detections]


def scored(rng, moved, size, **options):
    """The score of five groups of 12, and the `shared` marks of the series that moved."""
    score, marks = Score(), set()
    for _ in range(5):
        for row, found in enumerate(
            detect_group(group(rng, 12, moved=moved, size=size, **options))
        ):
            score.add(150, [70] * (row < moved), [change.index for change in found.changes])
            marks |= {change.shared for change in found.changes if row < moved}
    return score, marks


def test_the_machines_noise_is_taken_out(rng):
    assert detect(group(rng, 1, moved=1, size=4, machine_noise=15)[0]).changes == ()
    score, marks = scored(rng, moved=1, size=4, machine_noise=15)
    assert (score.recall, marks) == (1, {False})
    assert score.false_alarms_per_1000 <= 0.25


@pytest.mark.parametrize("moved", [1, 4, 6, 9, 12])
def test_a_change_stays_with_the_series_that_moved_however_many_they_are(rng, moved):
    score, marks = scored(rng, moved, size=20)
    assert score.recall == 1
    assert score.false_alarms <= 2
    assert moved == 6 or marks == {moved > 6}


def test_gaps_constants_and_zeros_do_not_upset_a_group(rng):
    series = np.array(group(rng, 8, moved=1, size=5, machine_noise=15))
    series[rng.random(series.shape) < 0.1] = np.nan
    series[:, 30] = np.nan
    others = [[5.0] * 150, [None] * 150, [0] * 70 + [1] * 80]
    assert found_near(detect_group([*series, *others])) == [[True]] + [[]] * 9 + [[True]]


def test_series_with_nothing_in_common_are_judged_alone(rng):
    series = [history(rng, plain, 150, {40 + 10 * row: 5}) for row in range(6)]
    assert detect_group(series) == [detect(values) for values in series]


def test_copies_of_one_series_keep_their_change(rng):
    assert found_near(detect_group([history(rng, plain, 150, {70: 10})] * 5)) == [[True]] * 5


def test_series_of_unequal_length_are_refused():
    with pytest.raises(ValueError, match="equally long"):
        detect_group([[1, 2], [1]])
