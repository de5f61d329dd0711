from datetime import datetime
from typing import Annotated

from django.contrib import auth
from django.http import HttpRequest
from ninja import Router, Schema, Status
from ninja.errors import HttpError
from ninja.security import SessionAuth
from ninja.utils import check_csrf
from pydantic import Field

from tailwatch.accounts.models import ApiToken, User
from tailwatch.accounts.tokens import TokenAuth, caller, issue_token
from tailwatch.site.schemas import Body, Text

router = Router(tags=["accounts"])


class Credentials(Body):
    username: Annotated[Text, Field(max_length=150)]
    password: Annotated[Text, Field(max_length=1000)]


class UserOut(Schema):
    username: str
    is_superuser: bool


class NewToken(Body):
    name: Annotated[Text, Field(min_length=1, max_length=100)]


class TokenOut(Schema):
    id: int
    name: str
    created_at: datetime


class IssuedToken(TokenOut):
    secret: str


def _anyone(request: HttpRequest) -> bool:
    """A wrong token is still refused."""
    return "Authorization" not in request.headers


@router.get("/session", response=UserOut | None, auth=[TokenAuth(), SessionAuth(), _anyone])
def who_am_i(request: HttpRequest) -> User | None:
    """Null for a visitor who has not signed in."""
    user = caller(request)
    return user if isinstance(user, User) else None


@router.post("/session", response=UserOut, auth=None)
def sign_in(request: HttpRequest, credentials: Credentials) -> object:
    if check_csrf(request):
        raise HttpError(403, "The page has expired. Reload it and sign in again.")
    user = auth.authenticate(request, **credentials.model_dump())
    if user is None:
        raise HttpError(401, "Wrong username or password.")
    auth.login(request, user)
    return user


@router.delete("/session", response={204: None})
def sign_out(request: HttpRequest) -> Status[None]:
    auth.logout(request)
    return Status(204, None)


@router.get("/tokens", response=list[TokenOut])
def list_tokens(request: HttpRequest) -> list[ApiToken]:
    return list(caller(request).tokens.order_by("id"))


@router.post("/tokens", response={201: IssuedToken})
def create_token(request: HttpRequest, body: NewToken) -> Status[IssuedToken]:
    """The secret is in this reply alone."""
    token, secret = issue_token(caller(request), body.name)
    issued = IssuedToken(id=token.id, name=token.name, created_at=token.created_at, secret=secret)
    return Status(201, issued)


@router.delete("/tokens/{int:token_id}", response={204: None})
def revoke_token(request: HttpRequest, token_id: int) -> Status[None]:
    if not caller(request).tokens.filter(id=token_id).delete()[0]:
        raise HttpError(404, f"You have no token {token_id}.")
    return Status(204, None)
