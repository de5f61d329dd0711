"""Short hashes for naming folders and processes on a host."""

import hashlib
import json


def short_hash(text: str, length: int = 24) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:length]


def digest_of(value: object) -> str:
    return short_hash(json.dumps(value, sort_keys=True))
