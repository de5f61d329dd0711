"""Authentication of requests to the API."""

from dataclasses import dataclass

from django.http import HttpRequest
from ninja.errors import HttpError
from ninja.security import HttpBearer, SessionAuth

from tailwatch.apps.accounts.models import ApiToken, Scope, User
from tailwatch.apps.accounts.tokens import redeem_token


@dataclass(frozen=True)
class Caller:
    user: User | None
    """It is None for an anonymous visitor."""
    token: ApiToken | None = None

    @property
    def scope(self) -> Scope:
        return Scope(self.token.scope) if self.token else Scope.ADMIN

    @property
    def only_project_id(self) -> int | None:
        return self.token.project_id if self.token else None

    @property
    def is_unrestricted(self) -> bool:
        return self.scope == Scope.ADMIN and self.only_project_id is None

    @property
    def administers_installation(self) -> bool:
        return self.user is not None and self.user.is_superuser and self.is_unrestricted


class TokenAuth(HttpBearer):
    def authenticate(self, request: HttpRequest, token: str) -> ApiToken:
        if found := redeem_token(token):
            return found
        # Otherwise session auth would run next, and report a missing CSRF cookie instead.
        raise HttpError(401, "The token is wrong, revoked or expired.")


def _visitor(request: HttpRequest) -> bool:
    """Admits anonymous requests, but not those with a wrong token."""
    return "Authorization" not in request.headers


SIGNED_IN = [TokenAuth(), SessionAuth()]
ANYONE = [*SIGNED_IN, _visitor]


def caller(request: HttpRequest) -> Caller:
    admitted = request.auth  # type: ignore[attr-defined]
    if isinstance(admitted, ApiToken):
        return Caller(admitted.user, admitted)
    return Caller(admitted if isinstance(admitted, User) else None)


def account_owner(request: HttpRequest) -> User:
    """Refuses restricted tokens, which could otherwise be used to create wider ones."""
    who = caller(request)
    if who.user is None or not who.is_unrestricted:
        raise HttpError(403, "This needs a sign-in, or an admin token that is for all projects.")
    return who.user


def require_administrator(request: HttpRequest, action: str) -> None:
    if not caller(request).administers_installation:
        raise HttpError(403, f"Only an administrator of the installation can {action}.")
