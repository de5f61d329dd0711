"""Any other receiver: JSON, signed as the Standard Webhooks specification has it."""

import base64
import binascii
import hmac
import json
import time

from tailwatch.adapters import outbound
from tailwatch.adapters.channels.base import ChannelKind, Destination, Message

SECRET_PREFIX = "whsec_"
MIN_KEY_BYTES = 24


def signing_key(secret: str) -> bytes:
    try:
        key = base64.b64decode(secret.removeprefix(SECRET_PREFIX), validate=True)
    except binascii.Error:
        key = b""
    if len(key) < MIN_KEY_BYTES:
        raise ValueError(f"expected {SECRET_PREFIX} and at least {MIN_KEY_BYTES} bytes in base64")
    return key


def send(destination: Destination, message: Message) -> None:
    words = {"headline": message.headline, "details": message.details, "url": message.url}
    body = json.dumps(
        {
            "version": 1,
            "type": message.event,
            "timestamp": message.created_at.isoformat(),
            "data": words | message.facts,
        }
    ).encode()
    now = str(int(time.time()))
    signed = f"{message.key}.{now}.".encode() + body
    digest = hmac.digest(signing_key(destination.secret), signed, "sha256")
    headers = {
        "webhook-id": str(message.key),
        "webhook-timestamp": now,
        "webhook-signature": f"v1,{base64.b64encode(digest).decode()}",
    }
    reply = outbound.request("POST", destination.address, body, headers)
    if not reply.ok:
        # Its body is not shown, as an error page often repeats the address.
        raise reply.error("The receiver", "")


KIND = ChannelKind("webhook", "Webhook", send, check_secret=signing_key)
