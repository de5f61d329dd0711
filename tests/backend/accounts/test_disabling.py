"""Disabling a user ends their sessions, tokens and links for good."""

from urllib.parse import urlsplit

import pytest
from django.test import Client

from support.team import Api
from tailwatch.apps.accounts.models import User

pytestmark = pytest.mark.django_db


@pytest.fixture
def admin():
    return Api(User.objects.create_superuser("root"))


class WaysIn:
    def __init__(self, admin):
        user = User.objects.get_or_create(username="nina")[0]
        self._token, self._browser = Api(user).client, Client()
        self._browser.force_login(user)
        self._link = urlsplit(admin("POST", "/users/nina/login-links")["url"]).fragment

    def working(self):
        replies = {
            "token": self._token.get("/api/v1/tokens"),
            "session": self._browser.get("/api/v1/tokens"),
            "link": Client().post(
                "/api/v1/session/link", {"secret": self._link}, "application/json"
            ),
        }
        return {name for name, reply in replies.items() if reply.status_code == 200}


@pytest.mark.parametrize("by_the_first_release", [False, True])
def test_enabling_revives_nothing(admin, by_the_first_release):
    old = WaysIn(admin)
    if by_the_first_release:
        User.objects.filter(username="nina").update(is_active=False)
    else:
        admin("PATCH", "/users/nina", is_active=False)
    admin("PATCH", "/users/nina", is_active=True)
    assert old.working() == set()
    assert WaysIn(admin).working() == {"token", "session", "link"}


def test_other_changes_end_nothing(admin):
    ways = WaysIn(admin)
    admin("PATCH", "/users/nina", is_active=True, email="nina@example.com")
    assert ways.working() == {"token", "session", "link"}


def test_a_disabled_user_gets_no_link(admin):
    admin("POST", "/users", username="nina")
    admin("PATCH", "/users/nina", is_active=False)
    assert "Enable them first" in admin("POST", "/users/nina/login-links", 409)["detail"]
