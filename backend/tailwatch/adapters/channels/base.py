"""What every kind of channel is given, and what it declares about itself."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal
from uuid import UUID

from tailwatch.adapters.outbound import check_url, parse_url


@dataclass(frozen=True)
class Message:
    """An alert in plain text, which each channel escapes in its own way."""

    key: UUID
    created_at: datetime
    headline: str
    details: list[str]
    links: dict[str, str]
    """Addresses by their labels, the main one first."""
    event: str = ""
    facts: dict[str, object] = field(default_factory=dict)
    """The same news as structured data, for receivers that are programs."""
    follows: UUID | None = None
    """The key of the message that this one continues."""

    @property
    def url(self) -> str:
        return next(iter(self.links.values()))


@dataclass(frozen=True)
class Destination:
    address: str
    secret: str = ""


def _host_of(url: str) -> str:
    return parse_url(url).host


@dataclass(frozen=True)
class ChannelKind:
    """The defaults suit a channel whose address is a URL that must be kept secret."""

    name: str
    """As stored and as typed in commands. At most 16 characters."""
    title: str
    send: Callable[[Destination, Message], None]
    """Raises `SendError`, which says whether another attempt could succeed."""
    address_label: str = "URL"
    address_hint: str = ""
    address_type: Literal["url", "email", "text"] = "url"
    clean_address: Callable[[str], str] = check_url
    """Returns the address to store, or raises `ValueError`."""
    visible_part: Callable[[str], str] = _host_of
    """What people may see of an address. The path of a webhook's URL is its password."""
    check_secret: Callable[[str], object] | None = None
    """Set if messages are signed with a secret. Raises `ValueError` for an unusable one."""
    uses_smtp: bool = False
    writes_to_author: bool = False
    """Each message goes to the culprit's author, and the address is the domain allowed."""
