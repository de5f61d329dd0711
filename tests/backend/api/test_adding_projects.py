import pytest

from support.repos import Repo
from support.rows import make_project
from tailwatch.apps.projects.models import Project


@pytest.fixture
def add(admin_client, tmp_path):
    Repo(tmp_path).commit("First")

    def add(**changes):
        body = {"name": "shop", "repository": str(tmp_path)} | changes
        return admin_client.post("/api/v1/projects", body, "application/json")

    return add


def test_the_default_branch_is_watched_and_a_name_is_taken_once(add):
    assert add().json()["branch"] == "main"
    assert add().status_code == 409


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"name": "a b"}, "name: 'a b' is not up to 64 letters"),
        ({"repository": "/no/such/folder"}, "Cannot read the repository"),
        ({"repository": "--upload-pack=true"}, "cannot start with '-'"),
        ({"repository": "ext::true"}, "transport 'ext' not allowed"),
        ({"repository": "a\0b"}, "not text"),
        ({"branch": "trunk"}, "has no branch 'trunk'. It has: main"),
        ({"emails": ["a@example.com\nBcc: b@example.com"]}, "is not an email address"),
        ({"slack": ["#alerts"]}, "expected a URL"),
        ({"spec": "targt: {}"}, "the project's spec:1: targt: unknown key; did you mean 'target'"),
        ({"email": "a@example.com"}, "email: is not a known key"),
    ],
)
def test_a_bad_request_names_its_cause_and_stores_nothing(add, changes, message):
    reply = add(**changes)
    assert (reply.status_code, Project.objects.count()) == (422, 0)
    assert message in reply.json()["detail"]


def test_a_body_over_the_limit_is_refused(add):
    assert add(spec="#" * 2**21).status_code in (400, 413)


def test_a_token_in_the_address_is_never_shown(admin_client):
    make_project(repository="https://user:s3cret@git.example/shop")
    shown = admin_client.get("/api/v1/projects/shop").json()["repository"]
    assert shown == "https://git.example/shop"
