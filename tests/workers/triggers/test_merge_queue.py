"""GitHub's merge queue waits for a status on each group's own commit."""

import pytest
from django.utils import timezone

from support.forges import GitHub
from tailwatch.apps.fleets.models import Fleet

pytestmark = pytest.mark.parametrize("forge", [GitHub], indirect=True)


def test_a_group_is_measured_against_its_target_and_gets_the_status(
    team, forge, propose, send_hook
):
    propose()
    main = team.commit("Main moved on")
    team.settle()
    _, sha = forge.enqueue(7)
    assert send_hook(b"{}", forge.headers("merge_group", b"{}")).status_code == 202
    team.project.refresh_from_db()
    assert team.project.due_at <= timezone.now()
    team.settle(), team.settle()
    assert forge.states(sha) == ["pending", "success"]
    assert team.project.runs.get(head__sha=sha).base.sha == main
    assert len(team.api("GET", "/projects/shop/pull-requests")["items"]) == 1


def test_a_group_that_regresses_fails_and_its_pull_request_is_told_why(team, forge, propose):
    propose()
    branch, _ = forge.enqueue(7)
    team.repo.git("switch", branch)
    sha = team.commit("Slower together", 80)
    team.repo.git("switch", "main")
    team.settle()
    assert forge.states(sha)[-1] == "failure"
    (comment,) = forge.comments.values()
    assert comment["number"] == 7 and "merge queue's commit" in comment["body"]


def test_a_group_that_leaves_the_queue_is_cancelled(team, forge, propose):
    propose()
    Fleet.objects.update(max_leases=0)
    branch, sha = forge.enqueue(7)
    team.settle()
    team.repo.git("branch", "-D", branch)
    team.settle()
    assert team.project.runs.get(head__sha=sha).state == "cancelled"


def test_a_group_behind_a_fork_runs_only_where_forks_may(team, forge, propose):
    propose(fork=True, number=1), propose(number=2)
    _, sha = forge.enqueue(2, behind=forge.enqueue(1)[0])
    team.settle()
    assert forge.states(sha) == ["error"]
    assert not team.project.runs.filter(head__sha=sha).exists()
