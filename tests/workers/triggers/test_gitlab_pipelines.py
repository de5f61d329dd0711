"""On GitLab the status joins the pipeline that decides the merge, and never takes its place."""

import json
from datetime import timedelta

import pytest
from django.db.models import F

from support.forges import GitLab
from support.rows import make_due
from support.team import step
from tailwatch.apps.forges.models import Forge, PullRequest
from tailwatch_workers.triggers.forge_polls import poll_forge

pytestmark = pytest.mark.parametrize("forge", [GitLab], indirect=True)


def wait_a_while(team):
    PullRequest.objects.update(head_seen_at=F("head_seen_at") - timedelta(minutes=5))
    make_due(PullRequest.objects.get())
    team.work()


@pytest.mark.parametrize("kind", ["branch", "head", "merge"])
def test_the_status_joins_the_projects_own_pipeline(forge, propose, kind):
    forge.ci = kind
    propose()
    (pipeline,) = forge.pipelines
    assert forge.head_pipelines[7] == pipeline
    assert forge.jobs_in(pipeline) == ["pending", "success"]


@pytest.mark.parametrize("by_hook", [True, False])
def test_a_later_pipeline_gets_the_verdict_too(team, forge, propose, send_hook, by_hook):
    propose(60)
    later = forge.run_pipeline(7, "merge")
    if by_hook:
        body = json.dumps({"object_attributes": later, "merge_request": {"iid": 7}}).encode()
        assert send_hook(body, forge.headers("Pipeline Hook", body)).status_code == 202
    else:
        Forge.objects.update(listed_until=F("listed_until") + timedelta(days=1))
        step(Forge.objects.get(), poll_forge)
    team.work()
    assert (forge.head_pipelines[7], forge.jobs_in(later)) == (later, ["failed"])


@pytest.mark.parametrize("kind", ["head", "merge"])
def test_a_commit_with_no_pipeline_yet_gets_a_comment_but_no_status(team, forge, propose, kind):
    forge.ci = kind
    propose(60)
    (red,), forge.ci = forge.pipelines, None
    sha = propose(40)
    wait_a_while(team)
    assert (forge.pipelines, forge.jobs_in(red)[-1]) == ([red], "failed")
    assert sha[:10] in forge.comments[1]["body"]
    pipeline = forge.run_pipeline(7, kind)
    step(Forge.objects.get(), poll_forge)
    team.work()
    assert forge.jobs_in(pipeline) == ["success"]


def test_a_project_without_ci_gets_a_pipeline_for_the_status(team, forge, propose):
    forge.ci = None
    propose()
    assert forge.pipelines == []
    wait_a_while(team), wait_a_while(team)
    assert forge.jobs_in(forge.head_pipelines[7]) == ["success"]


def test_a_merge_train_is_left_alone(team, forge, propose):
    forge.ci = "merge"
    propose()
    train = forge.run_pipeline(7, "train")
    step(Forge.objects.get(), poll_forge)
    team.work()
    assert (forge.head_pipelines[7], forge.jobs_in(train), len(forge.pipelines)) == (train, [], 2)


def test_a_forks_status_never_hides_the_pipeline_in_the_fork(forge, propose):
    sha = propose(fork=True)
    assert (forge.states(sha), forge.head_pipelines[7]["project_id"]) == (["failed"], 2)


def test_a_hook_that_names_no_pipeline_is_refused(forge, send_hook):
    for body in (b"", b"[]", b"[" * 10**5, b'{"object_attributes": {"sha": "\\u0000"}}'):
        assert send_hook(body, forge.headers("Pipeline Hook", body)).status_code == 400
