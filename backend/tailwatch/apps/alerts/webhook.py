"""Any other receiver: JSON, signed as the Standard Webhooks specification has it."""

import base64
import binascii
import hmac
import json
import time

from tailwatch.adapters import outbound
from tailwatch.apps.alerts.message import Message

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


def send(address: str, message: Message, secret: str) -> None:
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
    digest = hmac.digest(signing_key(secret), f"{message.key}.{now}.".encode() + body, "sha256")
    headers = {
        "webhook-id": str(message.key),
        "webhook-timestamp": now,
        "webhook-signature": f"v1,{base64.b64encode(digest).decode()}",
    }
    reply = outbound.request("POST", address, body, headers)
    if not reply.ok:
        # Its body is not shown, as an error page often repeats the address.
        raise reply.error("The receiver", "")
