"""Which runs a repository's history gives, on real git."""

from datetime import timedelta

import pytest
from django.utils import timezone

from support.repos import Repo
from support.rows import make_due, make_project
from tailwatch.projects.models import Commit, Project
from tailwatch.steps import claimed
from tailwatch_workers.runs.commits import History, fetch
from tailwatch_workers.runs.polling import poll_project


@pytest.fixture
def repo(db, settings, tmp_path):
    settings.HOME = tmp_path / "home"
    repo = Repo(tmp_path / "repo")
    for subject in "abc":
        repo.commit(subject)
    return repo


def poll(project):
    """The subjects of the commits that this poll queued."""
    known = list(project.runs.values_list("id", flat=True))
    make_due(project)
    with claimed(Project, project.id) as claim:
        poll_project(claim)
    project.refresh_from_db()
    return "".join(run.head.subject for run in project.runs.exclude(id__in=known).order_by("id"))


@pytest.mark.parametrize(("commits", "queued"), [("every", "de"), ("newest", "e")])
def test_new_commits_are_queued_once_oldest_first(repo, commits, queued):
    project = make_project(repository=repo.path, history=2, commits=commits)
    assert poll(project) == "bc"
    repo.commit("d"), repo.commit("e")
    assert (poll(project), poll(project)) == (queued, "")


def test_a_merge_counts_as_one_commit_and_a_force_push_takes_commits_off(repo):
    project = make_project(repository=repo.path)
    poll(project)
    repo.git("switch", "--create", "side")
    repo.commit("s")
    repo.git("switch", "main")
    repo.git("merge", "--no-ff", "side", "--message", "m")
    assert poll(project) == "m"
    repo.git("reset", "--hard", "HEAD~2")
    repo.commit("x")
    assert poll(project) == "x"
    assert [commit.subject for commit in Commit.objects.filter(on_branch=True)] == ["x"]


def test_the_base_is_the_nearest_measured_ancestor_or_else_the_parent(repo):
    project = make_project(repository=repo.path)
    history = History(project, fetch(project))
    head, parent, root = (history.commit(sha) for sha in history.branch)
    assert (history.base_for(head), history.base_for(root)) == (parent, None)
    Commit.objects.filter(id=root.id).update(measured=True)
    assert history.base_for(head) == root


def test_a_repository_that_is_gone_is_reported_until_it_is_back(repo):
    project = make_project(repository=repo.path)
    away = repo.path.rename(repo.path.with_name("away"))
    assert poll(project) == ""
    assert "does not appear to be a git repository" in project.poll_error
    away.rename(repo.path)
    assert (poll(project), project.poll_error) == ("c", "")


def test_the_newest_commit_is_checked_against_the_pinned_baseline_on_schedule(repo):
    project = make_project(repository=repo.path, history=3)
    poll(project)
    Commit.objects.update(measured=True)
    assert poll(project) == ""
    for queued in ("c", ""):
        Project.objects.update(baseline_checked_at=timezone.now() - timedelta(hours=25))
        assert poll(project) == queued
    assert project.runs.get(trigger="baseline").base.subject == project.baseline.subject == "a"
