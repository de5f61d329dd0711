"""Secrets are hidden in each form that programs print them in."""

import base64
import html
import json
import random
import shlex
import string
import subprocess
import textwrap
from urllib.parse import quote, quote_plus

import pytest

from support.benches import this_machine
from tailwatch_workers.hosts.host import LOG_TAIL_BYTES
from tailwatch_workers.hosts.redaction import HIDDEN, Redactor

AWKWARD = "pa ss/\"w'örd+<&>\\%41~?😀!"
TOKEN = "ghp_9fKq2LmZx7Rt4VbN8cYw1HsD6gJe3UoPa5Ti"


def printed(script, secret):
    env = {"SECRET": secret, "PATH": "/usr/bin:/bin"}
    return subprocess.check_output(["bash", "-c", script], env=env, text=True).strip()


@pytest.mark.parametrize("secret", ["hunter2", AWKWARD, TOKEN * 3, "first line\nsecond line"])
@pytest.mark.parametrize(
    "script",
    [
        'echo "$SECRET" | base64',
        'printf %s "$SECRET" | base64',
        'printf %s "user:$SECRET" | base64',
        'echo "u:$SECRET" | base64 -w0',
        'echo "me:$SECRET" | base64 -w0 | tr +/ -_ | tr -d =',
        'printf %s "$SECRET" | od -An -v -tx1',
        "printf %s \"$SECRET\" | od -An -v -tx1 | tr -d ' ' | tr a-f A-F",
    ],
)
def test_what_real_tools_make_of_a_secret_is_hidden(secret, script):
    assert Redactor([secret])(f"before {printed(script, secret)} after") == f"before {HIDDEN} after"


@pytest.mark.parametrize(
    "encode",
    [
        quote,
        quote_plus,
        lambda text: quote(quote(text, safe=""), safe=""),
        lambda text: "".join(f"%{byte:02x}" for byte in text.encode()),
        lambda text: json.dumps(text)[1:-1].replace("/", "\\/").replace("<", "\\u003C"),
        lambda text: json.dumps(json.dumps(text)[1:-1])[1:-1],
        lambda text: repr(text.encode())[2:-1],
        lambda text: shlex.quote(text)[1:-1],
        lambda text: text.replace("'", "'\\''"),
        lambda text: text.encode().hex(":"),
        lambda text: str(list(text.encode()))[1:-1],
        lambda text: quote(base64.b64encode(f"u:{text}".encode()), safe=""),
        html.escape,
    ],
)
def test_an_escaped_secret_is_hidden(encode):
    assert Redactor([AWKWARD])(f"é 5% \\n ({encode(AWKWARD)})") == f"é 5% \\n ({HIDDEN})"


def test_no_alignment_or_wrapping_leaves_a_secret_to_decode():
    chance = random.Random(1)
    for _ in range(300):
        secret = "".join(chance.choices(string.ascii_letters + "?>~é", k=chance.randrange(4, 90)))
        before, after = (chance.randbytes(chance.randrange(80)) for _ in range(2))
        encode = chance.choice([base64.b64encode, base64.urlsafe_b64encode])
        encoded = encode(before + secret.encode() + after).decode()
        width, line_end = chance.choice([60, 64, 76]), chance.choice(["\n", "\r\n", "\n  ", "\\n"])
        lines = [encoded[start : start + width] for start in range(0, len(encoded), width)]
        shown = Redactor([secret])(line_end.join(lines))
        first, last = len(before) * 4 // 3 + 1, (len(before) + len(secret.encode())) * 4 // 3 - 1
        kept_before, _, kept_after = shown.replace(line_end, "").partition(HIDDEN)
        assert len(kept_before) <= first and len(kept_after) < len(encoded) - last, shown


def test_lines_that_come_one_at_a_time_with_a_prefix_are_each_hidden():
    redact = Redactor([TOKEN * 3])
    for line in printed('echo "$SECRET" | base64', TOKEN * 3).splitlines():
        assert redact(f"host (local-exec): {line}") == f"host (local-exec): {HIDDEN}"


def test_a_token_that_was_cut_short_or_wrapped_is_hidden():
    redact = Redactor([TOKEN])
    assert redact(f"bad token {TOKEN[:20]}...") == f"bad token {HIDDEN}..."
    assert redact(f"{TOKEN[-17:]} was refused") == f"{HIDDEN} was refused"
    assert redact("\n".join(textwrap.wrap(TOKEN, 11))) == HIDDEN


def test_other_text_is_left_as_it_is():
    redact = Redactor(["test", "abc", "https://bot:pw@github.com/acme/shop", "production-pass-1"])
    text = "write stream abc github.com/acme/shop/cart production 100% \\u12 &x; \ud800 aGVsbG8="
    assert redact(text) == text
    assert Redactor([])(text) == text


def test_no_cut_of_a_logs_tail_shows_part_of_a_secret(tmp_path):
    encoded = printed('echo "user:$SECRET" | base64', AWKWARD * 3)
    with this_machine(tmp_path) as hosts:
        host = hosts.target
        host.hide([AWKWARD * 3])
        for kept in range(5, len(encoded), 7):
            filling = "." * (LOG_TAIL_BYTES - kept)
            host.write(host.log_path("build"), (encoded + filling).encode())
            assert host.log_tail(host.log_path("build")) == HIDDEN + filling
