"""A dependency bot's update gets no secret, whichever way its run comes about."""

import pytest
import yaml

from support.forges import GitHub
from support.team import SCENARIO, member
from tailwatch.apps.forges.bots import is_bot_account, is_bot_branch
from tailwatch_workers.runs.context import secrets_for
from tailwatch_workers.runs.steps import measure

github_only = pytest.mark.parametrize("forge", [GitHub], indirect=True)
DEPENDABOT = {"author": "dependabot[bot]", "branch": "dependabot/pip/left-pad-2"}


@pytest.fixture(autouse=True)
def secret(team):
    team.project.secrets.create(name="KEY", value="hunter2", scopes=["build", "target"])


def with_secrets(team, sha):
    """For each run of that commit, whether it is given the secret."""
    runs = team.project.runs.filter(head__sha=sha).order_by("id")
    return [bool(secrets_for(run).known) for run in runs]


def push_branch(team, branch, *authors):
    team.repo.git("switch", "--create", branch, "main")
    for author in authors:
        team.repo.git("commit", "--allow-empty", f"--message={branch}", f"--author={author} <a@b>")
    team.repo.git("switch", "main")
    return team.repo.git("rev-parse", branch)


@pytest.mark.parametrize(
    "facts", [DEPENDABOT, {"author": "renovate-bot"}, {"branch": "renovate/x"}]
)
def test_not_in_a_pull_request_its_repeat_or_a_retry(team, forge, propose, facts):
    sha = propose(60, **facts)
    team.api("POST", f"/runs/{team.project.runs.earliest('id').id}/retry")
    assert with_secrets(team, sha) == [False, False, False]


@pytest.mark.parametrize(
    ("branch", "authors", "trusted"),
    [
        ("dependabot/npm/left-pad-2", ["dependabot[bot]", "A Person"], False),
        ("deps/left-pad", ["Renovate Bot"], False),
        ("release", ["A Person", "dependabot[bot]"], True),
        ("renovated-checkout", ["A Person"], True),
    ],
)
def test_not_on_a_push_a_schedule_or_a_request(team, branch, authors, trusted):
    team.trigger("all", "push", refs=["*"], commits="newest")
    nightly = team.project.triggers.create(name="nightly", event="schedule", refs=[branch])
    sha = push_branch(team, branch, *authors)
    team.project.triggers.filter(id=nightly.id).update(next_at=team.project.created_at)
    team.poll()
    for ref in (branch, sha):
        team.api("POST", "/projects/shop/runs", ref=ref)
    team.work()
    assert with_secrets(team, sha) == [trusted] * 4


def test_not_as_the_base_of_a_request_but_once_it_is_merged(team):
    sha = push_branch(team, "dependabot/x", "dependabot[bot]")
    team.api("POST", "/projects/shop/runs", ref="main", base="dependabot/x")
    team.work()
    assert with_secrets(team, team.start) == [False]
    team.repo.git("merge", "--ff-only", sha)
    team.settle()
    assert with_secrets(team, sha) == [True]


@github_only
def test_it_leaves_no_warm_lease_and_writes_no_cache(team, propose, monkeypatch):
    stores, bench = [], measure.Measurer
    monkeypatch.setattr(measure, "Measurer", lambda *a: stores.append(a[2].store) or bench(*a))
    propose(**DEPENDABOT)
    assert team.project.runs.get().lease.released
    assert {store.writable for store in stores} == {False}


@github_only
def test_a_maintainer_can_give_one_commit_the_secrets(team, forge, propose):
    target = {"start": "./server", "env": {"KEY": "${{ secrets.KEY }}"}}
    spec = yaml.safe_dump({"target": target, "scenarios": {"steady": SCENARIO}})
    team.commit("Use the key", files={"tailwatch.yml": spec})
    sha = propose(**DEPENDABOT)
    assert forge.states(sha)[-1] == "error"
    assert f"tailwatch pull approve shop 7 {sha}" in team.project.runs.get().result["error"]
    member(team.project, "maintainer")("POST", "/projects/shop/pull-requests/7/approve", commit=sha)
    team.work()
    assert forge.states(sha)[-1] == "success"
    assert with_secrets(team, propose(**DEPENDABOT)) == [False]


@github_only
def test_not_in_the_merge_queue_nor_behind_it_there(team, forge, propose):
    propose(number=1), propose(number=2, **DEPENDABOT), propose(number=3)
    first = forge.enqueue(1)
    second = forge.enqueue(2, behind=first[0])
    third = forge.enqueue(3, behind=second[0])
    team.settle()
    given = [with_secrets(team, sha) for _, sha in (first, second, third)]
    assert given == [[True], [False], [False]]


def test_names():
    for name in (
        "dependabot[bot]",
        "acme-renovate[bot]",
        "renovatebot",
        "Renovate Bot",
        "snyk-bot",
    ):
        assert is_bot_account(name)
    assert not any(map(is_bot_account, ("renovator", "Ana Snykova", "")))
    assert all(map(is_bot_branch, ("dependabot-npm-x", "refs/heads/renovate/x")))
    assert not any(map(is_bot_branch, ("main", "fix/dependabot/x")))
