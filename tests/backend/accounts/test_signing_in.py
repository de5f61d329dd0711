import io
import json
from datetime import timedelta
from urllib.parse import urlsplit

import pytest
from django.core.management import call_command
from django.test import Client
from django.utils import timezone

from support.rows import make_project
from support.team import Api
from tailwatch.apps.accounts.models import ApiToken, User

pytestmark = pytest.mark.django_db

JSON = "application/json"


@pytest.fixture(autouse=True)
def quick_hashes(settings):
    settings.PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]


@pytest.fixture
def admin():
    return Api(User.objects.create_superuser("root", password="right"))


def bootstrap():
    call_command("bootstrap", stdout=(output := io.StringIO()))
    return json.loads(output.getvalue())


def sign_in(username, password, browser=None, **request):
    body = {"username": username, "password": password}
    return (browser or Client()).post("/api/v1/session", body, JSON, **request).status_code


def as_token(secret):
    return Client(headers={"Authorization": f"Bearer {secret}"})


def test_the_first_start_gives_a_password_and_each_start_a_link_that_works_once():
    first, second = bootstrap(), bootstrap()
    assert first["password"] and second["password"] is None
    link, browser = urlsplit(second["login_url"]).path, Client()
    assert browser.get("/api/v1/session").json() is None
    assert browser.get(link).url == "/"
    assert browser.get("/api/v1/session").json()["username"] == "admin"
    assert Client().get(link).url == "/login?link=expired"


def test_another_site_cannot_act_through_a_session(admin):
    browser = Client(enforce_csrf_checks=True)
    assert sign_in("root", "right", browser) == 403
    browser.force_login(admin.user)
    assert browser.post("/api/v1/tokens", {"name": "x"}, JSON).status_code == 403


def test_guesses_at_one_user_are_stopped_from_every_address(admin):
    assert [sign_in("root", "right") for _ in range(8)] == [200] * 8
    guesses = [sign_in("root", "wrong", REMOTE_ADDR=f"192.0.2.{n}") for n in range(6)]
    assert guesses == [401] * 5 + [429]
    assert (sign_in("root", "right"), sign_in("other", "wrong")) == (429, 401)


def test_guesses_from_one_address_are_stopped_whatever_it_claims_to_be(admin, settings):
    def guess(number):
        return sign_in(f"user{number}", "x", headers={"X-Forwarded-For": f"192.0.2.{number}"})

    assert [guess(number) for number in range(21)] == [401] * 20 + [429]
    settings.ALLAUTH_TRUSTED_PROXY_COUNT = 1
    assert guess(22) == 401


def test_a_new_user_signs_in_by_link_sets_a_password_and_can_be_shut_out(admin):
    make_project()
    admin("POST", "/users", username="nina", email="nina@example.com")
    admin("POST", "/users", 409, username="other", email="NINA@example.com")
    admin("PUT", "/projects/shop/members/nina", role="viewer")
    browser = Client()
    link = {"secret": urlsplit(admin("POST", "/users/nina/login-links")["url"]).fragment}
    uses = [each.post("/api/v1/session/link", link, JSON) for each in (browser, Client())]
    assert [each.status_code for each in uses] == [200, 401]
    Api(User.objects.get(username="nina"))("PUT", "/session/password", 403, new="a rare phrase")

    def change(**body):
        return browser.put("/api/v1/session/password", body, JSON).status_code

    assert [change(new="password"), change(new="a rare phrase"), change(new="x" * 20)] == [
        *(422, 204, 403)
    ]
    assert sign_in("nina", "a rare phrase") == 200
    token = as_token(browser.post("/api/v1/tokens", {"name": "CI"}, JSON).json()["secret"])
    for expected in (200, 401):
        assert [each.get("/api/v1/projects/shop").status_code for each in (browser, token)] == [
            expected
        ] * 2
        admin("PATCH", "/users/nina", is_active=False)
    assert sign_in("nina", "a rare phrase") == 401
    admin("PATCH", "/users/root", 409, is_superuser=False)


def test_a_token_is_stored_hashed_shows_its_use_and_can_be_revoked(admin):
    issued = admin("POST", "/tokens", name="CI")
    assert issued["secret"][3:] not in str(list(ApiToken.objects.values()))
    assert as_token(issued["secret"]).get("/api/v1/session").status_code == 200
    assert admin("GET", "/tokens")[-1]["last_used_at"]
    admin("DELETE", f"/tokens/{issued['id']}")
    assert as_token(issued["secret"]).get("/api/v1/session").status_code == 401


def test_a_token_expires_and_cannot_make_one_that_outlives_it(admin):
    issued = admin("POST", "/tokens", name="brief", scope="admin", days=1)
    brief = as_token(issued["secret"])
    made = brief.post("/api/v1/tokens", {"name": "longer", "days": 9}, JSON).json()
    assert made["expires_at"] == issued["expires_at"]
    ApiToken.objects.update(expires_at=timezone.now() - timedelta(seconds=1))
    assert brief.get("/api/v1/session").status_code == 401
