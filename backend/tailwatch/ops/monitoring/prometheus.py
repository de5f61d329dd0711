"""Prometheus's password. It is the metrics token, since both open the same figures."""

import json

import bcrypt

USER = "tailwatch"
# bcrypt reads no more, and Prometheus ignores the rest likewise.
_PASSWORD_BYTES = 72


def web_config(password: str) -> str:
    """The text of the file for `--web.config.file`, which closes every route."""
    hashed = bcrypt.hashpw(password.encode()[:_PASSWORD_BYTES], bcrypt.gensalt(rounds=10))
    return json.dumps({"basic_auth_users": {USER: hashed.decode()}})
