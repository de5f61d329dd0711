"""Email to the author of the commit that is to blame."""

from tailwatch.adapters.channels import email
from tailwatch.adapters.channels.base import ChannelKind
from tailwatch.adapters.smtp import check_email


def _clean_domain(typed: str) -> str:
    domain = typed.removeprefix("@").lower()
    check_email(f"author@{domain}")
    return domain


KIND = ChannelKind(
    "author",
    "The author",
    email.send,
    address_label="Domain",
    address_hint="Authors with an address there are told.",
    address_type="text",
    clean_address=_clean_domain,
    visible_part=str,
    uses_smtp=True,
    writes_to_author=True,
)
