"""Sign-in by OpenID Connect: which of the provider's users get in, and as whom."""

import logging
from typing import Any, NoReturn

from allauth.account.adapter import DefaultAccountAdapter
from allauth.core.exceptions import ImmediateHttpResponse
from allauth.socialaccount.adapter import DefaultSocialAccountAdapter
from django.conf import settings
from django.http import HttpRequest
from django.shortcuts import redirect

from tailwatch.apps.accounts.models import User

LOGIN_PATH = "/accounts/oidc/sso/login/"

logger = logging.getLogger(__name__)


def _refuse(reason: str) -> NoReturn:
    raise ImmediateHttpResponse(redirect(f"/login?sso={reason}"))


class AccountAdapter(DefaultAccountAdapter):  # type: ignore[misc]
    def add_message(self, *_: object, **__: object) -> None:
        """The dashboard has no place for Django's messages."""


class ProviderAdapter(DefaultSocialAccountAdapter):  # type: ignore[misc]
    def pre_social_login(self, request: HttpRequest, sociallogin: Any) -> None:
        """Signs in the user with this verified email, or creates one if its domain is allowed."""
        sociallogin.state["process"] = "login"
        if not sociallogin.is_existing:
            email = next((each.email for each in sociallogin.email_addresses if each.verified), "")
            if not email:
                _refuse("unverified")
            if known := User.objects.filter(email__iexact=email).first():
                sociallogin.connect(request, known)
            elif not {"*", email.rpartition("@")[2].lower()} & set(settings.OIDC_DOMAINS):
                _refuse("unknown")
        if not sociallogin.user.is_active:
            _refuse("unknown")

    def on_authentication_error(self, request: HttpRequest, provider: Any, **details: Any) -> None:
        cause = details.get("exception") or details.get("error")
        logger.warning("A sign-in by OpenID Connect failed: %s", cause)
        _refuse("failed")
