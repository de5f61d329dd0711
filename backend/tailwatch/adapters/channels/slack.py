"""Slack's incoming webhooks."""

import html
import json
import re
from urllib.parse import quote

from tailwatch.adapters import outbound
from tailwatch.adapters.channels.base import ChannelKind, Destination, Message

MAX_HEADER_CHARS = 150
MAX_SECTION_CHARS = 3000


def send(destination: Destination, message: Message) -> None:
    reply = outbound.request("POST", destination.address, json.dumps(payload(message)).encode())
    if not reply.ok:
        raise reply.error("Slack", reply.text)


def payload(message: Message) -> dict[str, object]:
    links = "  ·  ".join(f"<{_url(url)}|{label}>" for label, url in message.links.items())
    header = {"type": "header", "text": _plain(message.headline, MAX_HEADER_CHARS)}
    # A headline that its block had to cut is repeated in full.
    whole = [message.headline] if len(_escape(message.headline)) > MAX_HEADER_CHARS else []
    body = "\n".join([*whole, *message.details])
    sections = [_plain(body, MAX_SECTION_CHARS)] if body else []
    sections.append({"type": "mrkdwn", "text": links})
    return {
        "text": f"{_escape(message.headline)} {_url(message.url)}",
        "mrkdwn": False,
        "blocks": [header, *({"type": "section", "text": text} for text in sections)],
    }


def _url(url: str) -> str:
    return quote(url, safe=":/%[]")


def _escape(text: str) -> str:
    """Without this, a commit's title could mention everyone in a channel."""
    return html.escape(text, quote=False)


def _plain(text: str, limit: int) -> dict[str, object]:
    escaped = _escape(text)
    if len(escaped) > limit:
        # Never cut an entity in two.
        escaped = re.sub(r"&[^;]*$", "", escaped[: limit - 1]) + "…"
    return {"type": "plain_text", "text": escaped, "emoji": False}


KIND = ChannelKind("slack", "Slack", send, address_label="Slack webhook URL")
