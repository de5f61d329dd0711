"""Which finding a commit fixes, where several are open."""

import pytest

from support.team import spec_of
from tailwatch.core.verdict import Verdict
from tailwatch_workers.runs.steps import measure


@pytest.mark.parametrize(
    ("start", "after_a", "after_b", "without_a"),
    [(50, 255, 775, 570), (50, 570, 775, 255), (393, 598, 1118, 913), (50, 75, 225, 150)],
    ids=["add", "add, larger first", "add to much", "multiply"],
)
def test_undoing_the_first_of_two_closes_it_and_leaves_the_second(
    team, start, after_a, after_b, without_a
):
    team.commit("Level", start)
    team.pass_over()
    team.push("A", after_a), team.push("B", after_b), team.push("Undo A", without_a)
    assert team.blames() == [("A", "Undo A"), ("B", None)]
    team.push("Undo B", start)
    assert team.blames() == [("A", "Undo A"), ("B", "Undo B")]


def test_the_inverse_of_a_rate_adds(team):
    def push(subject, cost, files=None):
        team.push(subject, f"50 throughput={1e6 / cost}", files)

    push("Watch", 500, {"tailwatch.yml": spec_of(steady={"watch": {"throughput": "3%"}})})
    push("A", 705), push("B", 3000), push("Undo A", 2795)
    assert team.blames() == [("A", "Undo A"), ("B", None)]


@pytest.mark.parametrize(("p50", "fixed"), [(255, "Mend B"), (660, None)])
def test_mending_the_second_in_whole_or_part_leaves_the_first_open(team, p50, fixed):
    team.push("A", 255), team.push("B", 775), team.push("Mend B", p50)
    assert team.blames() == [("A", None), ("B", fixed)]


def test_an_unrelated_gain_in_between_hides_no_fix(team):
    team.push("Level", 300)
    team.api("PATCH", f"/findings/{team.findings()[0]['id']}", state="false")
    team.push("A", 505), team.push("B", 1025), team.push("Gain", 925)
    team.push("Undo B", 405)
    assert team.blames()[1:] == [("A", None), ("B", "Undo B")]


def test_undoing_an_accepted_cost_closes_no_other_finding(team):
    team.push("A", 570), team.push("B", 775)
    team.api("PATCH", f"/findings/{team.findings()[0]['id']}", state="accepted")
    team.push("Undo A", 255)
    assert team.blames()[1] == ("B", None)


@pytest.mark.parametrize(("high", "fixed_by"), [(0.01, "Mend"), (0.5, None)])
def test_an_undecided_recheck_closes_a_finding_only_if_it_rules_out_a_slowdown(
    team, monkeypatch, high, fixed_by
):
    team.push("Slow", 250)
    summarize = measure.summarize

    def undecided_where_unchanged(*given):
        result = summarize(*given)
        if result.verdict is not Verdict.UNCHANGED:
            return result
        wide = {"verdict": Verdict.INCONCLUSIVE, "low": -0.5, "high": high}
        metrics = [each.model_copy(update=wide) for each in result.metrics]
        return result.model_copy(update={"verdict": Verdict.INCONCLUSIVE, "metrics": metrics})

    monkeypatch.setattr(measure, "summarize", undecided_where_unchanged)
    team.push("Mend", 50)
    assert team.blames() == [("Slow", fixed_by)]


def set_state(team, state):
    return team.api("PATCH", f"/findings/{team.findings()[0]['id']}", state=state)


def test_undoing_a_reopening_keeps_the_fix(team):
    told = team.listen()
    team.push("Slow", 70), team.push("Mend", 50), team.push("Tip")
    assert set_state(team, "open")["fixed_by"] is None
    assert set_state(team, "fixed")["fixed_by"]["subject"] == "Mend"
    assert told() == ["opened", "fixed"]
    team.repo.git("reset", "--hard", "HEAD~2")
    team.poll()
    assert team.findings()[0]["state"] == "open"


def test_a_finding_that_is_reopened_and_fixed_later_has_the_later_commit(team):
    team.push("Slow", 70), team.push("Mend", 50)
    set_state(team, "open")
    team.push("The real fix")
    assert set_state(team, "fixed")["fixed_by"]["subject"] == "The real fix"
