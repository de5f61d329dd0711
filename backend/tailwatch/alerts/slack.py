"""Slack's incoming webhooks."""

from datetime import timedelta

from tailwatch import outbound
from tailwatch.alerts.message import DeliveryError, Message

MAX_HEADER_CHARS = 150
MAX_SECTION_CHARS = 3000


def send(address: str, message: Message) -> None:
    try:
        reply = outbound.post_json(address, payload(message))
    except outbound.ForbiddenAddressError as error:
        raise DeliveryError(str(error), permanent=True) from error
    except outbound.UnreachableError as error:
        raise DeliveryError(str(error)) from error
    if not 200 <= reply.status < 300:
        wait = reply.headers.get("Retry-After", "")
        raise DeliveryError(
            f"Slack answered {reply.status}: {reply.text[:200]}",
            permanent=reply.status < 500 and reply.status not in (408, 429),
            retry_after=timedelta(seconds=int(wait[:6])) if wait.isdecimal() else None,
        )


def payload(message: Message) -> dict[str, object]:
    link = {"type": "mrkdwn", "text": f"<{message.url}|{message.link_text}>"}
    return {
        "text": f"{_escape(message.headline)} <{message.url}>",
        "blocks": [
            {"type": "header", "text": _plain(message.headline, MAX_HEADER_CHARS)},
            {"type": "section", "text": _plain("\n".join(message.details), MAX_SECTION_CHARS)},
            {"type": "section", "text": link},
        ],
    }


def _escape(text: str) -> str:
    """Otherwise a commit's title could ping a channel."""
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def _plain(text: str, limit: int) -> dict[str, object]:
    escaped = _escape(text)
    if len(escaped) > limit:
        # Never cut an entity in two.
        kept = escaped[: limit - 1]
        escaped = (kept[: kept.rindex("&")] if kept.rfind("&") > kept.rfind(";") else kept) + "…"
    return {"type": "plain_text", "text": escaped, "emoji": False}
