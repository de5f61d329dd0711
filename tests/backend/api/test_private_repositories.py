"""A token over HTTP, and a deploy key through a real sshd."""

import getpass

import pytest

from support.git_server import git_server, sshd
from support.repos import Repo
from support.team import Api, step
from tailwatch.apps.accounts.models import User
from tailwatch.apps.fleets.keys import new_key_pair
from tailwatch.apps.projects.models import Project
from tailwatch_cli.embedded import loopback
from tailwatch_workers.triggers.repository_polls import poll_project


@pytest.fixture
def admin(db, settings, tmp_path, monkeypatch):
    settings.HOME = tmp_path / "home"
    monkeypatch.setenv("no_proxy", "*")
    return Api(User.objects.create_superuser("admin"))


def polled():
    step(project := Project.objects.get(), poll_project)
    return project


def test_a_token_opens_a_repository_and_is_dropped_with_its_address(admin, tmp_path):
    repo = Repo(tmp_path / "served/shop")
    tip = repo.commit("Start")
    with git_server(repo.path.parent, "x-access-token:s3cret/@") as (port, logins):
        source = {"name": "shop", "repository": f"http://127.0.0.1:{port}/shop/.git"}
        refusal = admin("POST", "/projects", 422, **source, token="wrong-s3cret")["detail"]
        assert "Authentication failed" in refusal and "s3cret" not in refusal
        admin("POST", "/projects", **source, token="s3cret/@")
        assert polled().tip.sha == tip
        logins.clear()
        admin("PATCH", "/projects/shop", 422, repository=f"http://localhost:{port}/shop/.git")
        assert logins == {""}
    files = (each for each in (tmp_path / "home").rglob("*") if each.is_file())
    assert not any(b"s3cret" in each.read_bytes() for each in files)


def test_a_deploy_key_opens_a_repository_whose_host_key_is_then_held_to(admin, tmp_path):
    repo, (private, public) = Repo(tmp_path / "repo"), new_key_pair()
    tip, port = repo.commit("Start"), loopback.free_port()
    address = f"ssh://{getpass.getuser()}@127.0.0.1:{port}{repo.path}"
    source = {"name": "shop", "repository": address}
    with sshd(tmp_path, port, public):
        for key, message in [(new_key_pair()[0], "Permission denied"), (public, "private half")]:
            assert message in admin("POST", "/projects", 422, **source, deploy_key=key)["detail"]
        admin("POST", "/projects", **source, deploy_key=private.strip().replace("\n", "\r\n"))
        assert polled().tip.sha == tip
    with sshd(tmp_path, port, public):
        assert polled().poll_error == "Host key verification failed."
        admin("PATCH", "/projects/shop", known_hosts="")
        assert polled().poll_error == ""
