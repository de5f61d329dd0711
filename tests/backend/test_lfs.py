"""Git LFS files arrive whole, and a commit cannot steer the server's requests for them."""

import base64
import getpass
import json
import os
import random
import shutil

import pytest

from support.git_server import sshd
from support.lfs import BIG, clone, lfs_repo, lfs_server, measured_tree, tree_in
from support.repos import Repo
from tailwatch.adapters.git.lfs_pointers import Pointer
from tailwatch.adapters.git.process import GitError
from tailwatch.adapters.git.remotes import Remote
from tailwatch.adapters.git.repository import Repository
from tailwatch.adapters.outbound import permitted_addresses
from tailwatch.apps.fleets.keys import new_key_pair
from tailwatch_cli.embedded import loopback

LOGIN = "bot:s3cret"


@pytest.fixture(autouse=True)
def no_settings_of_this_machine(monkeypatch, settings):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setenv("no_proxy", "*")
    settings.ALLOWED_NETWORKS = []


@pytest.fixture
def app(tmp_path):
    repo = lfs_repo(tmp_path / "served/app")
    repo.commit("Data", {"data.bin": BIG})
    return repo


def lose_objects(repo):
    shutil.rmtree(repo.path / ".git/lfs/objects")


def mirror_through(server, repo, folder, login=""):
    repo.git("update-server-info")
    url = f"{server.url}/{repo.path.name}/.git".replace("://", f"://{login}@" if login else "://")
    return Repository.mirror(folder / "mirror", Remote(url, check_host=permitted_addresses))


def data_in(repository, folder, ref="main"):
    return measured_tree(repository, repository.resolve(ref), folder)["data.bin"][0]


def test_a_clone_fetches_the_objects_that_it_lacks_whatever_its_settings(
    app, tmp_path, monkeypatch
):
    app.commit("Other data", {"data.bin": b"other"})
    copy = clone(app.path, tmp_path / "copy", pointers=True)
    copy.git("config", "lfs.fetchexclude", "*")
    monkeypatch.setenv("GIT_LFS_SKIP_SMUDGE", "1")
    shutil.rmtree(copy.path / ".git/hooks")
    assert data_in(Repository.containing(copy.path), tmp_path, "HEAD~1") == BIG
    assert not (copy.path / ".git/hooks").exists()


def test_a_partial_clone_fetches_over_http(app, tmp_path):
    app.git("config", "uploadpack.allowFilter", "true")
    app.commit("Other data", {"data.bin": b"other"})
    copy = clone(app.path.as_uri(), tmp_path / "copy", "--filter=tree:0", pointers=True)
    with lfs_server(app.path.parent) as server:
        copy.git("config", "lfs.url", f"{server.url}/app/.git/info/lfs")
        assert data_in(Repository.containing(copy.path), tmp_path, "HEAD~1") == BIG
        lose_objects(app)
        with pytest.raises(GitError, match=r"'data\.bin' is not on the remote"):
            data_in(Repository.containing(copy.path), tmp_path)


def test_a_missing_git_lfs_is_named_and_is_needed_only_to_download(app, tmp_path, monkeypatch):
    copy = clone(app.path, tmp_path / "copy", pointers=True)
    (programs := tmp_path / "bin").mkdir()
    (programs / "git").symlink_to(shutil.which("git"))
    monkeypatch.setenv("PATH", str(programs))
    with pytest.raises(GitError, match=r"git-lfs is not installed, and 'data\.bin' needs it"):
        data_in(Repository.containing(copy.path), tmp_path)
    assert data_in(Repository.containing(app.path), tmp_path) == BIG
    assert data_in(Repository.mirror(tmp_path / "mirror", Remote(str(app.path))), tmp_path) == BIG


def test_an_object_that_was_never_pushed_is_named(app, tmp_path):
    copy = clone(app.path, tmp_path / "copy", pointers=True)
    lose_objects(app)
    with pytest.raises(GitError, match=r"Git LFS.*'data\.bin' is not on the remote"):
        data_in(Repository.containing(copy.path), tmp_path)
    with pytest.raises(GitError, match=r"Git LFS.*'data\.bin' is not in .*served/app"):
        data_in(Repository.mirror(tmp_path / "folder", Remote(str(app.path))), tmp_path)
    with lfs_server(app.path.parent) as server, pytest.raises(GitError, match="is not on 127"):
        data_in(mirror_through(server, app, tmp_path), tmp_path)


def test_the_server_gets_what_git_lfs_gets_and_keeps_it(app, tmp_path):
    pointer = app.git("show", "HEAD:data.bin") + "\n"
    (app.path / "run.bin").touch(0o755)
    (app.path / "docs").mkdir()
    files = {"run.bin": "#!/bin/sh", "empty.bin": "", "twin.bin": BIG, "sample.txt": pointer}
    files |= {".lfsconfig": "[lfs]\nfetchexclude = docs, *.x\n", "docs/film.bin": "unwanted"}
    head = app.commit("More", files)
    with lfs_server(app.path.parent, login=LOGIN) as server:
        mirror = mirror_through(server, app, tmp_path, LOGIN)
        expected = tree_in(clone(mirror.remote.url, tmp_path / "clone").path)
        assert expected["twin.bin"][0] == BIG and expected["docs/film.bin"][0].startswith(
            b"version"
        )
        assert measured_tree(mirror, head, tmp_path) == expected
    assert measured_tree(mirror, head, tmp_path) == expected
    assert measured_tree(Repository.containing(app.path), head, tmp_path) == expected


def test_submodules_have_their_files(app, tmp_path):
    outer = Repo(tmp_path / "served/outer")
    outer.git("-c", "protocol.file.allow=always", "submodule", "add", str(app.path), "lib")
    outer.git("config", "--file=.gitmodules", "submodule.lib.url", "../../app/.git")
    outer.git("remote", "add", "origin", str(outer.path / ".git"))
    head = outer.commit("Link")
    app.git("update-server-info")
    without_them = clone(outer.path / ".git", tmp_path / "copy")
    with lfs_server(app.path.parent, login=LOGIN) as server:
        mirror = mirror_through(server, outer, tmp_path, LOGIN)
        for each in (mirror, *map(Repository.containing, (outer.path, without_them.path))):
            assert measured_tree(each, head, tmp_path)["lib/data.bin"][0] == BIG


@pytest.mark.parametrize("way", ["lfsconfig", "downloads_at", "redirect_to"])
def test_another_server_is_guarded_and_gets_no_credentials(app, tmp_path, settings, way):
    with lfs_server(app.path.parent) as other, lfs_server(app.path.parent, login=LOGIN) as own:
        if way == "lfsconfig":
            app.commit("Move", {".lfsconfig": f"[lfs]\nurl = {other.url}/app/.git/info/lfs\n"})
        else:
            setattr(own, way, other.url)
        mirror = mirror_through(own, app, tmp_path, LOGIN)
        with pytest.raises(GitError, match="TAILWATCH_ALLOWED_NETWORKS"):
            data_in(mirror, tmp_path)
        assert other.requests == []
        settings.ALLOWED_NETWORKS = ["127.0.0.1/32"]
        assert data_in(mirror, tmp_path) == BIG
    assert {login for _, login in other.requests} == {""}


def test_another_server_cannot_send_the_credentials_to_a_route_of_its_choice(
    app, tmp_path, settings
):
    settings.ALLOWED_NETWORKS = ["127.0.0.1/32"]
    with (
        lfs_server(app.path.parent, login=LOGIN) as own,
        lfs_server(app.path.parent, downloads_at=own.url) as other,
    ):
        app.commit("Move", {".lfsconfig": f"[lfs]\nurl = {other.url}/app/.git/info/lfs\n"})
        with pytest.raises(GitError, match="answered 401"):
            data_in(mirror_through(own, app, tmp_path, LOGIN), tmp_path)
    assert {login for _, login in own.requests} == {""}


@pytest.mark.parametrize(
    ("url", "refusal"),
    [
        ("{app}", "cannot name a folder"),
        ("file://{app}", "cannot name a folder"),
        ("{own}/x?", "query"),
    ],
)
def test_an_lfsconfig_cannot_name_a_folder_or_any_route(app, tmp_path, url, refusal):
    with lfs_server(app.path.parent) as server:
        app.commit(
            "Move", {".lfsconfig": f"[lfs]\nurl = {url.format(app=app.path, own=server.url)}"}
        )
        with pytest.raises(GitError, match=refusal):
            data_in(mirror_through(server, app, tmp_path), tmp_path)
    assert server.requests == []


def test_an_object_with_other_content_is_refused(app, tmp_path):
    (stored,) = (app.path / ".git/lfs/objects").glob("*/*/*")
    stored.write_bytes(BIG[::-1])
    with lfs_server(app.path.parent) as server, pytest.raises(GitError, match="does not match"):
        data_in(mirror_through(server, app, tmp_path), tmp_path)


def test_the_workers_credential_helper_opens_its_own_server(app, tmp_path, monkeypatch):
    settings = tmp_path / "gitconfig"
    settings.write_text('[credential]\nhelper = "!echo username=bot; echo password=s3cret; :"\n')
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(settings))
    with lfs_server(app.path.parent, login=LOGIN) as server:
        assert data_in(mirror_through(server, app, tmp_path), tmp_path) == BIG


def test_a_deploy_key_gets_a_token_over_ssh(app, tmp_path):
    (private, public), port = new_key_pair(), loopback.free_port()
    with lfs_server(app.path.parent, login=LOGIN) as server:
        header = {"Authorization": f"Basic {base64.b64encode(LOGIN.encode()).decode()}"}
        token = json.dumps({"href": f"{server.url}/app/.git/info/lfs", "header": header})
        (shell := tmp_path / "shell").write_text(f"""case $SSH_ORIGINAL_COMMAND in
            "git-lfs-authenticate {app.path} download") echo '{token}';;
            git-upload-pack*) exec git-upload-pack {app.path};;
            *) exit 1;;
        esac""")
        with sshd(tmp_path, port, f'command="sh {shell}" {public}'):
            url = f"ssh://{getpass.getuser()}@127.0.0.1:{port}{app.path}"
            remote = Remote(url, private, check_host=permitted_addresses)
            assert data_in(Repository.mirror(tmp_path / "mirror", remote), tmp_path) == BIG


def test_pointers_are_read_as_git_lfs_writes_them_and_nothing_else_is(app):
    written = (app.git("show", "HEAD:data.bin") + "\n").encode()
    pointer = Pointer.parse(written)
    assert pointer.path_in(app.path / ".git").read_bytes() == BIG
    assert Pointer.parse(written.replace(b"\n", b"\r\n")) == pointer
    chance = random.Random(1)
    for _ in range(500):
        place = chance.randrange(len(written))
        assert (
            Pointer.parse(written[:place] + chance.choice([b"!", b"\0", b"/.."]) + written[place:])
            is None
        )
