"""What is made of one window of load."""

from types import SimpleNamespace

import pytest

from support.benches import measure, source_in, spec_with, this_machine
from tailwatch.spec.quantities import SECOND
from tailwatch_workers.measuring.driving import require_health
from tailwatch_workers.measuring.reports import Counts, Figures


def test_a_generator_that_sent_nothing_is_not_the_targets_fault():
    counts = Counts(**dict.fromkeys(Counts.model_fields, 0) | {"planned": 300, "unsent": 300})
    figures, asked = [Figures(duration_ns=SECOND, counts=counts)], []
    target = SimpleNamespace(require_answer=lambda: asked.append(True), failure=RuntimeError)
    require_health(target, figures, is_spoiled=True)
    assert asked
    with pytest.raises(RuntimeError, match="answered none"):
        require_health(target, figures, is_spoiled=False)


def test_a_long_window_has_readings_along_it_that_add_up(tmp_path):
    with this_machine(tmp_path) as hosts:
        _, (measured,) = measure(hosts, source_in(tmp_path / "repo", spec_with({"duration": "3s"})))
    trial = measured.trials["head"]
    assert [each.until_ns for each in trial.readings] == [2 * SECOND, 3 * SECOND]
    spent = trial.metrics["cpu_per_request"] * trial.metrics["requests"]
    assert sum(each.cpu_ns for each in trial.readings) == pytest.approx(spent)
