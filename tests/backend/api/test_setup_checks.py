"""What is checked before a project is added."""

import pytest

from support.repos import Repo
from support.rows import make_project
from support.team import Api, spec_of
from tailwatch.apps.accounts.models import User
from tailwatch.apps.projects.models import Project


@pytest.fixture
def api(db):
    return Api(User.objects.create_superuser("admin"))


def test_a_valid_spec_is_outlined(api):
    outline = {"name": "steady", "rate": 2000, "duration_ns": 10**9, "watched": ["p50"]}
    assert api("POST", "/specs/check", spec=spec_of()) == {"problems": [], "scenarios": [outline]}


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        ("target:\n  start: x\nscenarios:\n  a:\n    duration: soon\n    warmup: 9h\n", [5, 6]),
        ("target: {start: x}\n\tscenarios: 1\n", [2]),
        ("", [1]),
        ("#" * 900_000, [None]),
    ],
    ids=["values", "syntax", "empty", "huge"],
)
def test_each_problem_of_a_spec_has_its_line(api, spec, expected):
    problems = api("POST", "/specs/check", spec=spec)["problems"]
    assert sorted(each["line"] for each in problems) == expected
    assert all(each["message"] for each in problems)


def test_a_repository_is_read_and_nothing_is_stored(api, tmp_path):
    repo = Repo(tmp_path / "repo")
    repo.commit("Start")
    assert api("POST", "/repositories/check", repository=str(repo.path)) == {"branch": "main"}
    refusal = api("POST", "/repositories/check", 422, repository=str(repo.path), branch="gone")
    assert refusal["detail"] == "The repository has no branch 'gone'. It has: main"
    assert not Project.objects.exists()


def test_a_stored_spec_is_read_back_as_it_was_written(api):
    make_project(spec="# Ours\n" + spec_of())
    assert api("GET", "/projects/shop/spec") == {"spec": "# Ours\n" + spec_of()}
