import pytest
from django.utils import timezone

from support.forges import GitHub, GitLab
from tailwatch.adapters.git.remotes import host_of, path_of
from tailwatch.api.webhooks import MAX_HOOK_BYTES
from tailwatch.apps.forges.kinds import CLIENTS
from tailwatch.apps.forges.models import PullRequest
from tailwatch.apps.projects.models import Project


def is_due(project):
    return Project.objects.get(id=project.id).due_at <= timezone.now()


@pytest.fixture(autouse=True)
def slow_polls(settings):
    settings.POLL_SECONDS = 3600


def test_a_push_wakes_the_poll_and_waits_for_no_other_service(team, forge, send_hook):
    asked = len(forge.requests)
    assert not is_due(team.project)
    assert send_hook(*forge.hook(padding="x" * 2**22)).status_code == 202
    assert is_due(team.project)
    assert len(forge.requests) == asked
    assert team.api("GET", "/projects/shop/forge")["last_hook_at"]


def test_hooks_in_any_number_and_order_give_one_run_a_commit(team, forge, send_hook):
    team.commit("a"), team.commit("b")
    queued = []
    for _ in range(3):
        send_hook(*forge.hook())
        queued += team.poll()
    assert queued == ["a", "b"]


def test_a_wrong_secret_and_an_unknown_project_look_alike(team, forge, send_hook):
    body, headers = forge.hook(7)
    replies = [
        send_hook(*forge.hook(7, secret="wröng")),
        send_hook(body, {}),
        send_hook(body, headers, "other"),
        send_hook(body, headers, "a%00b"),
    ]
    assert {(each.status_code, each.content) for each in replies} == {(401, replies[0].content)}
    assert not PullRequest.objects.exists()


@pytest.mark.parametrize("forge", [GitHub], indirect=True)
def test_the_signature_covers_the_body_which_may_be_a_form(team, forge, send_hook):
    body, headers = forge.hook(7, form=True, padding="a b+c&d=é")
    assert send_hook(body.replace(b"7", b"8"), headers).status_code == 401
    assert send_hook(body, headers).status_code == 202
    assert PullRequest.objects.get().number == 7
    assert send_hook(b"{}", forge.headers("ping", b"{}")).status_code == 200


@pytest.mark.parametrize("forge", [GitLab], indirect=True)
def test_a_body_that_is_malformed_or_too_large_is_refused(team, forge, send_hook):
    headers = forge.hook(7)[1]
    for body in (b"", b"\xff", b"[]", b"[" * 10**6, forge.hook(2**70)[0], forge.hook("x")[0]):
        assert send_hook(body, headers).status_code == 400
    assert send_hook(bytes(MAX_HOOK_BYTES + 1), headers).status_code == 413


def test_a_connection_is_proved_before_it_is_kept(team, forge):
    for change, message in [({"token": "x"}, "answered 401"), ({"repository": "a/b"}, "404")]:
        reply = team.api("PUT", "/projects/shop/forge", 422, **forge.connection | change)
        assert message in reply["detail"]
    assert team.api("GET", "/projects/shop/forge")["repository"] == "team/shop"
    team.api("DELETE", "/projects/shop/forge")
    assert team.api("GET", "/projects/shop/forge") is None


@pytest.mark.parametrize(
    ("kind", "address", "api_url", "repository"),
    [
        ("github", "git@github.com:team/shop.git", "https://api.github.com", "team/shop"),
        ("github", "https://u:p@git.example/team/shop/", "https://git.example/api/v3", "team/shop"),
        ("gitlab", "ssh://git@git.example:2222/a/b/c.git", "https://git.example/api/v4", "a/b/c"),
    ],
)
def test_the_api_is_found_from_the_repositorys_address(kind, address, api_url, repository):
    assert (CLIENTS[kind].api_url_for(host_of(address)), path_of(address)) == (api_url, repository)
