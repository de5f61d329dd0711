"""What the API's request bodies have in common."""

from typing import Annotated

from django.core.exceptions import ValidationError
from django.core.validators import validate_email
from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from tailwatch.adapters.outbound import parse_url
from tailwatch.core.errors import TailwatchError
from tailwatch.core.spec.section import matching

NAME_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$"
MAX_CHANNELS = 20


def _storable(text: str) -> str:
    if "\0" in text or text != text.encode(errors="replace").decode():
        raise ValueError("holds a character that is not text")
    return text


def check_email(address: str) -> str:
    try:
        validate_email(address)
    except ValidationError:
        raise ValueError(f"{address!r} is not an email address") from None
    return address


def check_url(url: str) -> str:
    try:
        parse_url(url)
    except TailwatchError as error:
        raise ValueError(str(error)) from error
    return url


def _header_safe(secret: str) -> str:
    """Its error never repeats the value."""
    if not all("!" <= character <= "~" for character in secret):
        raise ValueError("may hold only ASCII letters, digits and punctuation")
    return secret


Text = Annotated[str, AfterValidator(_storable)]
Name = Annotated[str, matching(NAME_PATTERN, "up to 64 letters, digits, dots, - and _")]
Email = Annotated[Text, Field(max_length=254), AfterValidator(check_email)]
Url = Annotated[Text, Field(max_length=2000), AfterValidator(check_url)]
Secret = Annotated[Text, Field(max_length=4000), AfterValidator(_header_safe)]
Emails = Annotated[list[Email], Field(max_length=MAX_CHANNELS)]
Webhooks = Annotated[list[Url], Field(max_length=MAX_CHANNELS)]


class Body(BaseModel):
    """A misspelt key is an error, not a setting that silently does nothing."""

    model_config = ConfigDict(extra="forbid")
