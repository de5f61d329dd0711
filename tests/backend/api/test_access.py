import io
import json
from urllib.parse import urlsplit

import pytest
from django.core.management import call_command
from django.test import Client

from support.rows import make_finding, make_project
from tailwatch.accounts.models import ApiToken, User
from tailwatch.accounts.tokens import issue_token
from tailwatch.site.api import api

pytestmark = pytest.mark.django_db


def client_of(project=None, role=None):
    user = User.objects.create_user(role or "stranger")
    if role:
        project.memberships.create(user=user, role=role)
    return Client(headers={"Authorization": f"Bearer {issue_token(user, 'test')[1]}"})


def command(*arguments):
    call_command(*arguments, stdout=(output := io.StringIO()))
    return output.getvalue().strip()


@pytest.fixture
def finding():
    return make_finding(make_project())


@pytest.fixture
def project_pages(finding):
    """Every GET route that shows something of a project."""
    ids = {
        "name": "shop",
        "finding_id": finding.id,
        "comparison_id": finding.comparison_id,
        "run_id": finding.comparison.run_id,
    }
    pages = [
        path.format(**ids) + "?scenario=steady&metric=p50"
        for path, methods in api.get_openapi_schema()["paths"].items()
        if "get" in methods and "{" in path and "/fleet" not in path
    ]
    assert len(pages) >= 10
    return pages


def test_a_project_is_seen_by_its_members_alone(finding, project_pages):
    viewer, stranger = client_of(finding.project, "viewer"), client_of()
    for page in project_pages:
        statuses = [client.get(page).status_code for client in (viewer, stranger, Client())]
        assert statuses == [200, 404, 401], page
    assert stranger.get("/api/v1/projects").json()["items"] == []


@pytest.mark.parametrize(
    ("role", "statuses"),
    [
        ("viewer", [403, 403, 403]),
        ("maintainer", [201, 403, 403]),
        ("administrator", [201, 200, 403]),
    ],
)
def test_what_each_role_may_change(role, statuses):
    client, as_json = client_of(make_project(), role), "application/json"
    replies = [
        client.post("/api/v1/projects/shop/runs", {}, as_json),
        client.patch("/api/v1/projects/shop", {"commits": "newest"}, as_json),
        client.post("/api/v1/projects", {"name": "other", "repository": "/x"}, as_json),
    ]
    assert [reply.status_code for reply in replies] == statuses


def test_a_token_is_stored_hashed_and_can_be_revoked():
    issued = client_of().post("/api/v1/tokens", {"name": "CI"}, "application/json").json()
    assert issued["secret"][3:] not in str(list(ApiToken.objects.values()))
    client = Client(headers={"Authorization": f"Bearer {issued['secret']}"})
    assert client.delete(f"/api/v1/tokens/{issued['id']}").status_code == 204
    assert client.get("/api/v1/session").status_code == 401


def test_the_first_start_gives_a_password_and_each_start_a_link_that_works_once():
    first, second = (json.loads(command("bootstrap")) for _ in range(2))
    assert first["password"] and second["password"] is None
    link, browser = urlsplit(second["login_url"]).path, Client()
    assert browser.get("/api/v1/session").json() is None
    assert browser.get(link).url == "/"
    assert browser.get("/api/v1/session").json()["username"] == "admin"
    assert Client().get(link).url == "/login?link=expired"


def test_a_granted_user_sees_the_project():
    make_project()
    browser = Client()
    browser.get(urlsplit(command("grant", "newcomer", "shop", "viewer")).path)
    assert browser.get("/api/v1/projects/shop").status_code == 200


def test_another_site_cannot_act_through_a_session():
    password, browser = (
        json.loads(command("bootstrap"))["password"],
        Client(enforce_csrf_checks=True),
    )
    credentials = {"username": "admin", "password": password}
    assert browser.post("/api/v1/session", credentials, "application/json").status_code == 403
    browser.force_login(User.objects.get())
    assert browser.post("/api/v1/tokens", {"name": "x"}, "application/json").status_code == 403


def test_the_schema_and_health_are_open_but_metrics_need_their_token(client, settings):
    assert client.get("/api/v1/openapi.json").json()["info"]["title"] == "Tailwatch"
    assert client.get("/healthz").status_code == 200
    assert client.get("/metrics", headers={"Authorization": "Bearer "}).status_code == 401
    settings.METRICS_TOKEN = "right"
    assert client.get("/metrics", headers={"Authorization": "Bearer wrong"}).status_code == 401
    assert (
        b"tailwatch_runs"
        in client.get("/metrics", headers={"Authorization": "Bearer right"}).content
    )
