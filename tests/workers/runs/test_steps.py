"""Where a run's measuring may be cut into steps."""

from itertools import count

from tailwatch.apps.runs.models import Round
from tailwatch_workers.runs.steps import measure


def test_a_step_ends_only_with_the_last_round_of_a_start(team, monkeypatch):
    measure_rounds, numbers = measure.measure_rounds, count()

    def three_to_a_start(*given):
        for each in measure_rounds(*given):
            place = {"number_in_start": next(numbers) % 3 + 1, "rounds_in_start": 3}
            yield each.model_copy(update=place)

    monkeypatch.setattr(measure, "measure_rounds", three_to_a_start)
    monkeypatch.setattr(measure, "STEP_SECONDS", 0)
    team.commit("Change")
    team.poll()
    team.work(until=Round.objects.exists)
    assert Round.objects.count() == 3
