"""API tokens and sign-in links: random secrets of which only a hash is stored."""

import hashlib
import secrets
from datetime import timedelta
from typing import cast

from django.conf import settings
from django.http import HttpRequest
from django.utils import timezone
from ninja.security import HttpBearer

from tailwatch.accounts.models import ApiToken, LoginLink, User

LINK_LIFETIME = timedelta(days=1)


def _digest(secret: str) -> str:
    # 256 random bits cannot be guessed, so a slow hash would add nothing.
    return "sha256:" + hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def issue_token(user: User, name: str) -> tuple[ApiToken, str]:
    secret = "tw_" + secrets.token_urlsafe(32)
    return ApiToken.objects.create(user=user, name=name, digest=_digest(secret)), secret


def issue_login_link(user: User) -> str:
    secret = secrets.token_urlsafe(32)
    expiry = timezone.now() + LINK_LIFETIME
    LoginLink.objects.create(user=user, digest=_digest(secret), expires_at=expiry)
    return f"{settings.BASE_URL}/login/link/{secret}"


def redeem_login_link(secret: str) -> User | None:
    links = LoginLink.objects.filter(digest=_digest(secret), expires_at__gt=timezone.now())
    link = links.filter(user__is_active=True).select_related("user").first()
    # Of two requests at once, only one deletes the row.
    return link.user if link and links.delete()[0] else None


class TokenAuth(HttpBearer):
    def authenticate(self, request: HttpRequest, token: str) -> User | None:
        return User.objects.filter(tokens__digest=_digest(token), is_active=True).first()


def caller(request: HttpRequest) -> User:
    """Whoever an API route's authentication admitted, by token or by session."""
    return cast(User, request.auth)  # type: ignore[attr-defined]
