"""A commit whose replies changed fails once, and misleads nothing that comes after it."""

from datetime import timedelta

import pytest
from django.utils import timezone

from tailwatch.apps.alerts.message import compose
from tailwatch.apps.alerts.models import Delivery

WHOLE, EMPTY, SMALLER = "size=5000", "size=0", "size=2000"


@pytest.fixture(autouse=True)
def told(team):
    team.push("Whole", f"50 {WHOLE}")
    return team.listen()


def outcome(team, subject):
    run = team.project.runs.filter(cause="push", head__subject=subject).get()
    return run.base.subject, run.result["verdict"]


def check_for_creep(team):
    team.project.store(baseline_checked_at=timezone.now() - timedelta(days=2))
    team.settle()
    return team.project.runs.filter(cause="baseline").latest("id")


def test_it_fails_tells_once_and_is_the_base_of_the_next(team, told):
    changed = team.push("Empty", f"20 {EMPTY}")
    failed = team.project.runs.latest("id")
    team.api("POST", f"/runs/{failed.id}/retry")
    team.push("Next"), team.push("Last")
    assert (failed.state, told()) == ("failed", ["changed_work"])
    details = " ".join(compose(Delivery.objects.get()).details)
    assert changed[:10] in details
    assert "responses are smaller: 0 B" in details
    assert outcome(team, "Next") == ("Empty", "unchanged")


def test_a_trailer_accepts_it(team, told):
    team.push("Compress\n\nTailwatch-Accept: steady", f"40 {SMALLER}")
    assert (outcome(team, "Compress"), told()) == (("Whole", "improved"), [])


@pytest.mark.parametrize("size", [EMPTY, SMALLER])
def test_restoring_the_replies_is_no_slowdown(team, told, size):
    team.push("Broken", f"20 {size}"), team.push("Next"), team.push("Restore", f"50 {WHOLE}")
    team.push("Last")
    assert outcome(team, "Restore") == ("Whole", "unchanged")
    assert outcome(team, "Last") == ("Restore", "unchanged")
    assert (team.blames(), told()) == ([], ["changed_work"])


def test_a_restoring_commit_that_is_slower_than_before_is_found(team):
    broken, restored = team.push("Broken", f"20 {EMPTY}"), team.push("Restore", f"70 {WHOLE}")
    assert [each["culprit"]["candidates"] for each in team.findings()] == [[broken, restored]]
    assert team.findings()[0]["culprit"]["metrics"][0]["change"] == pytest.approx(0.4, abs=0.02)


def test_a_second_change_is_compared_with_the_first(team, told):
    team.push("Smaller", f"40 {SMALLER}"), team.push("Empty", f"20 {EMPTY}")
    assert (outcome(team, "Empty"), told()) == (("Smaller", "failed"), ["changed_work"] * 2)


def test_its_figures_fix_nothing(team):
    slow = team.push("Slow", f"70 {WHOLE}")
    team.push("Tidy\n\nTailwatch-Accept: all")
    team.push(f"Broken\n\nThis reverts commit {slow}.", f"50 {SMALLER}")
    team.push("Faster", f"45 {SMALLER}")
    check_for_creep(team)
    assert team.blames() == [("Slow", None)]


def test_its_figures_do_not_pass_for_the_fix_of_one_of_two(team):
    team.push("A", f"255 {WHOLE}"), team.push("B", f"775 {WHOLE}")
    team.push("Broken", f"570 {SMALLER}")
    check_for_creep(team)
    assert team.blames() == [("A", None), ("B", None)]


def test_a_bisection_steps_round_it_whatever_later_commits_accept(team):
    team.trigger("push", "push", commits="newest")
    team.commit("Tidy"), team.commit("Broken", f"20 {SMALLER}")
    team.commit("Restore", f"50 {WHOLE}")
    team.commit("Slow", f"70 {WHOLE}")
    team.push("Docs\n\nTailwatch-Accept: all")
    assert team.blames() == [("Slow", None)]


def test_the_check_for_creep_goes_on_from_it(team):
    team.api("PATCH", "/projects/shop", baseline=team.repo.git("rev-parse", "HEAD"))
    team.push("Smaller", f"40 {SMALLER}"), team.push("Next")
    check_for_creep(team)
    team.push("Last")
    run = check_for_creep(team)
    assert (run.base.subject, run.state) == ("Smaller", "finished")
