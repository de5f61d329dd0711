"""OpenID Connect, against a provider on loopback."""

from urllib.parse import urlsplit

import httpx
import pytest
from django.test import Client
from oidc_provider_mock import run_server_in_thread

from tailwatch.apps.accounts.models import User

VERIFIED = {"email": "nina@example.com", "email_verified": True, "preferred_username": "nina"}


@pytest.fixture
def sign_in(db, settings, monkeypatch):
    monkeypatch.setenv("AUTHLIB_INSECURE_TRANSPORT", "1")
    monkeypatch.setenv("no_proxy", "*")
    with run_server_in_thread() as provider, httpx.Client(trust_env=False, timeout=60) as web:
        url = f"http://localhost:{provider.server_port}"
        app = settings.OIDC_APP | {"client_id": "id", "secret": "s"}
        app["settings"] = app["settings"] | {"server_url": url}
        settings.SOCIALACCOUNT_PROVIDERS = {"openid_connect": {"APPS": [app]}}

        def sign_in(claims, answer=None, next_page="/projects/shop"):
            """Where the browser ends up, and as whom."""
            browser = Client()
            web.put(f"{url}/users/1", json=claims).raise_for_status()
            (offered,) = browser.get("/api/v1/session/providers").json()
            form = browser.get(offered["url"], {"next": next_page}).url
            answered = web.post(form, data=answer or {"sub": "1"})
            assert answered.is_redirect, answered.text[-700:]
            back = urlsplit(answered.headers["Location"])
            landing = browser.get(f"{back.path}?{back.query}").url
            return landing, (browser.get("/api/v1/session").json() or {}).get("username")

        yield sign_in


def test_a_verified_address_signs_in_its_user_who_is_then_known_by_id(sign_in):
    User.objects.create_user("n.known", email="Nina@example.com")
    assert sign_in(VERIFIED) == ("/projects/shop", "n.known")
    assert sign_in(VERIFIED | {"email": "new@example.com"})[1] == "n.known"
    assert sign_in(VERIFIED, next_page="https://elsewhere.example/")[0] == "/"
    User.objects.update(is_active=False)
    assert sign_in(VERIFIED) == ("/login?sso=unknown", None)


def test_a_stranger_gets_a_user_only_from_a_listed_domain_and_never_anothers(sign_in, settings):
    User.objects.create_superuser("admin")
    assert sign_in(VERIFIED) == ("/login?sso=unknown", None)
    settings.OIDC_DOMAINS = ["example.com"]
    user = User.objects.get(username=sign_in(VERIFIED | {"preferred_username": "admin"})[1])
    assert (user.email, user.is_superuser) == ("nina@example.com", False)


def test_an_unverified_address_opens_nothing(sign_in):
    User.objects.create_user("nina", email="nina@example.com")
    assert sign_in(VERIFIED | {"email_verified": False}) == ("/login?sso=unverified", None)


def test_a_refusal_or_a_forged_callback_leads_back_to_the_sign_in(sign_in, client):
    assert sign_in(VERIFIED, {"action": "deny"}) == ("/login?sso=failed", None)
    forged = client.get("/accounts/oidc/sso/login/callback/?code=x&state=y")
    assert forged.url == "/login?sso=failed"


@pytest.mark.django_db
def test_with_no_provider_none_is_offered(client):
    assert client.get("/api/v1/session/providers").json() == []
    assert client.get("/accounts/oidc/sso/login/").status_code == 404
