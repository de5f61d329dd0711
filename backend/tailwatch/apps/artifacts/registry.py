"""Asks a container registry which image a tag names."""

import base64
import hashlib
import json
import re
from collections.abc import Mapping
from urllib.parse import urlencode

from tailwatch.adapters import outbound
from tailwatch.core.image_names import ImageName

MAX_MANIFEST_BYTES = 4 * 2**20

# Without these, a registry may convert the manifest, and so give another digest.
_MANIFESTS = (
    "application/vnd.oci.image.index.v1+json",
    "application/vnd.oci.image.manifest.v1+json",
    "application/vnd.docker.distribution.manifest.list.v2+json",
    "application/vnd.docker.distribution.manifest.v2+json",
)


def digest_of(image: ImageName, login: str, *, guarded: bool) -> str:
    """`login` is USER:PASSWORD, or empty."""
    accept = {"Accept": ", ".join(_MANIFESTS)}
    status, challenge, body = _get(image.manifest_url, accept, guarded)
    if status == 401:
        credentials = _answer(challenge, image, login, guarded)
        status, _, body = _get(image.manifest_url, accept | credentials, guarded)
    if status != 200:
        raise outbound.SendError(f"{image.registry} answered {status} for the tag {image.tag}")
    return f"sha256:{hashlib.sha256(body).hexdigest()}"


def _answer(challenge: str, image: ImageName, login: str, guarded: bool) -> dict[str, str]:
    encoded = base64.b64encode(login.encode()).decode()
    basic = {"Authorization": f"Basic {encoded}"} if login else {}
    fields = dict(re.findall(r'(\w+)="([^"]*)"', challenge))
    if not challenge.lower().startswith("bearer") or "realm" not in fields:
        return basic
    query = {"service": fields.get("service", ""), "scope": f"repository:{image.repository}:pull"}
    realm = fields["realm"]
    status, _, body = _get(
        f"{realm}{'&' if '?' in realm else '?'}{urlencode(query)}", basic, guarded
    )
    try:
        reply = json.loads(body)
        token = reply.get("token") or reply["access_token"]
    except (ValueError, LookupError, AttributeError, RecursionError):
        token = None
    if not isinstance(token, str) or not token.isascii():
        raise outbound.SendError(f"{image.registry} gave no token ({status}). Check artifact.login")
    return {"Authorization": f"Bearer {token}"}


def _get(address: str, headers: Mapping[str, str], guarded: bool) -> tuple[int, str, bytes]:
    with outbound.download(address, headers, guarded=guarded) as response:
        body = b""
        for chunk in response.iter_bytes():
            if len(body := body + chunk) > MAX_MANIFEST_BYTES:
                raise outbound.SendError("the registry's reply is over 4 MiB", permanent=True)
        return response.status_code, response.headers.get("WWW-Authenticate", ""), body
