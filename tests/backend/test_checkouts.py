"""The tree that is built is the one that a checkout gives, with `git clone` as the reference."""

import os
import shutil
import tarfile

import pytest

from support.lfs import clone, measured_tree, tree_in
from support.repos import Repo
from support.upstream import program
from tailwatch.adapters.git.process import GitError
from tailwatch.adapters.git.remotes import Remote
from tailwatch.adapters.git.repository import Repository
from tailwatch.adapters.git.submodules import write_source

ATTRIBUTES = """
ignored.txt export-ignore
version.txt export-subst
*.bat text eol=crlf
wide.txt text working-tree-encoding=UTF-16LE
id.txt ident
"""


def test_attributes_modes_and_links_are_as_in_a_clone(tmp_path):
    repo = Repo(tmp_path / "app")
    (repo.path / "déjà vu").mkdir()
    (repo.path / "link").symlink_to("déjà vu")
    (repo.path / "run").touch(0o755)
    files = {
        ".gitattributes": ATTRIBUTES,
        "ignored.txt": "kept",
        "version.txt": "$Format:%H$",
        "déjà vu/go.bat": "a\nb\n",
        "wide.txt": "é\n".encode("utf-16-le"),
        "id.txt": "$Id$",
    }
    head = repo.commit("Begin", files)
    expected = tree_in(clone(repo.path, tmp_path / "clone").path)
    assert expected["déjà vu/go.bat"] == (b"a\r\nb\r\n", False)
    mirror = Repository.mirror(tmp_path / "mirror", Remote(str(repo.path)))
    for repository in (Repository.containing(repo.path), mirror):
        assert measured_tree(repository, head, tmp_path) == expected
    with tarfile.open(tmp_path / "source.tar") as archive:
        assert [archive.getmember(name).mode for name in ("run", "id.txt")] == [0o755, 0o644]


def test_the_users_index_files_and_hooks_are_left_alone(tmp_path):
    repo = Repo(tmp_path / "app")
    old = repo.commit("One", {"file": "old"})
    repo.commit("Two", {"file": "new"})
    (repo.path / "file").write_text("edited")
    before = {path: path.read_bytes() for path in repo.path.rglob("*") if path.is_file()}
    assert measured_tree(Repository.containing(repo.path), old, tmp_path)["file"][0] == b"old"
    assert {path: path.read_bytes() for path in repo.path.rglob("*") if path.is_file()} == before


@pytest.fixture
def origin(tmp_path, monkeypatch):
    monkeypatch.delenv("GIT_NO_LAZY_FETCH", raising=False)
    repo = Repo(tmp_path / "origin")
    repo.git("config", "uploadpack.allowFilter", "true")
    (repo.path / "deep").mkdir()
    for version in ("1", "2", "3"):
        repo.commit(version, {"top": f"top {version}", "deep/file": f"deep {version}"})
    return repo


@pytest.mark.parametrize(
    "options",
    [
        ["--filter=blob:none"],
        ["--filter=tree:0"],
        ["--filter=blob:none", "--sparse"],
        ["--depth=2"],
    ],
)
def test_a_clone_that_lacks_parts_gives_the_whole_tree(origin, tmp_path, options):
    repository = Repository.containing(clone(origin.path.as_uri(), tmp_path / "c", *options).path)
    found = measured_tree(repository, repository.resolve("HEAD~1"), tmp_path)
    assert found == {"top": (b"top 2", False), "deep/file": (b"deep 2", False)}


@pytest.mark.parametrize("left_out", ["blob:none", "tree:0"])
def test_a_partial_clone_whose_remote_is_gone_says_so(origin, tmp_path, left_out):
    copy = clone(origin.path.as_uri(), tmp_path / "copy", f"--filter={left_out}")
    repository = Repository.containing(copy.path)
    shutil.rmtree(origin.path)
    with pytest.raises(GitError, match=r"partial clone.*cannot be fetched.*origin"):
        measured_tree(repository, repository.resolve("HEAD~1"), tmp_path)


def test_history_that_a_shallow_clone_lacks_says_how_to_get_it(origin, tmp_path):
    origin.git("branch", "old", "HEAD~2")
    copy = clone(origin.path.as_uri(), tmp_path / "copy", "--depth=1", "--no-single-branch")
    repository = Repository.containing(copy.path)
    old, head = repository.resolve("origin/old"), repository.resolve("HEAD")
    for question in (
        lambda: repository.resolve("HEAD~1"),
        lambda: repository.path_between(old, head),
        lambda: repository.merge_base(old, head),
    ):
        with pytest.raises(GitError, match="git fetch --unshallow"):
            question()


@pytest.mark.parametrize(
    ("option", "cause"), [("--depth=1", "shallow clone"), ("--filter=blob:none", "partial clone")]
)
def test_a_server_names_a_clone_that_it_cannot_copy(origin, tmp_path, option, cause):
    copy = clone(origin.path.as_uri(), tmp_path / "copy", option)
    with pytest.raises(GitError, match=cause):
        Repository.mirror(tmp_path / "mirror", Remote(str(copy.path)))


def test_a_commit_cannot_run_the_servers_filters(tmp_path, monkeypatch):
    ran, settings = tmp_path / "ran", tmp_path / "gitconfig"
    settings.write_text(f'[filter "own"]\nsmudge = "touch {ran}; cat"\n[core]\nautocrlf = true\n')
    repo = Repo(tmp_path / "app")
    head = repo.commit("Begin", {".gitattributes": "file filter=own", "file": "text\n"})
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(settings))
    mirror = Repository.mirror(tmp_path / "mirror", Remote(str(repo.path)))
    assert measured_tree(mirror, head, tmp_path)["file"][0] == b"text\n"
    assert not ran.exists()


def test_git_crypts_files_are_decrypted_where_the_key_is_and_named_elsewhere(tmp_path):
    program("git-crypt")
    repo = Repo(tmp_path / "app")
    repo.git("crypt", "init")
    head = repo.commit("Begin", {".gitattributes": "data filter=git-crypt", "data": "plain"})
    assert measured_tree(Repository.containing(repo.path), head, tmp_path)["data"][0] == b"plain"
    mirror = Repository.mirror(tmp_path / "mirror", Remote(str(repo.path)))
    assert write_source(mirror, head, tmp_path / "source.tar") == ["data"]


def test_nothing_is_left_in_the_temporary_folder(origin, tmp_path, monkeypatch):
    (scratch := tmp_path / "tmp").mkdir()
    monkeypatch.setattr("tempfile.tempdir", os.fspath(scratch))
    measured_tree(Repository.containing(origin.path), origin.git("rev-parse", "HEAD"), tmp_path)
    assert not list(scratch.iterdir())
