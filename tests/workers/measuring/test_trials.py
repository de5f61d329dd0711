"""What is made of one window of load."""

from types import SimpleNamespace

import pytest

from support.benches import measure, source_in, spec_with, this_machine
from tailwatch.core.quantities import SECOND
from tailwatch_workers.measuring.load.health import require_health
from tailwatch_workers.measuring.load.reports import Counts, SideReport


def test_a_window_with_nothing_sent_fails_only_a_target_that_cannot_be_reached():
    counts = Counts(**dict.fromkeys(Counts.model_fields, 0) | {"planned": 300, "unsent": 300})
    figures, asked = [SideReport(duration_ns=SECOND, counts=counts)], []
    target = SimpleNamespace(require_answer=lambda: asked.append(True), failure=RuntimeError)
    require_health(target, figures, is_spoiled=True)
    require_health(target, figures, is_spoiled=False)
    assert asked == [True, True]
    figures[0].counters["benchmark.pool_connection_failure"] = 3
    with pytest.raises(RuntimeError, match=r"answered none .*300 could not be sent"):
        require_health(target, figures, is_spoiled=False)


def test_a_long_window_has_readings_along_it_that_add_up(tmp_path):
    with this_machine(tmp_path) as hosts:
        _, (measured,) = measure(hosts, source_in(tmp_path / "repo", spec_with({"duration": "3s"})))
    trial = measured.trials["head"]
    assert [each.until_ns for each in trial.readings] == [2 * SECOND, 3 * SECOND]
    spent = trial.metrics["cpu_per_request"] * trial.metrics["requests"]
    assert sum(each.cpu_ns for each in trial.readings) == pytest.approx(spent)
