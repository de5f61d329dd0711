import base64
import json
from urllib.parse import quote

import pytest

from tailwatch_workers.hosts.redaction import Redactor, secrets_in
from tailwatch_workers.leases.terraform.output import MAX_LINE_CHARS, MAX_LINES, Output

SECRET = 'pa$$ "wörd"/1'


def shown(lines, secrets=()):
    reports = []
    output = Output(Redactor(secrets), reports.append)
    output.add([(each if isinstance(each, str) else json.dumps(each)).encode() for each in lines])
    return "\n".join(reports).splitlines(), output.cause()


@pytest.mark.parametrize(
    "form",
    [
        SECRET,
        json.dumps(SECRET)[1:-1],
        quote(SECRET, ""),
        base64.b64encode(SECRET.encode()).decode(),
    ],
)
def test_a_nested_secret_is_hidden_however_it_is_quoted(form):
    lines, _ = shown([{"@message": f"a {form} b"}], {"users": [{"password": SECRET}], "count": 2})
    assert lines == ["a [hidden] b"]


def test_a_key_is_hidden_line_by_line():
    assert shown(["> second line"], ["first line\nsecond line\n"])[0] == ["> [hidden]"]


def test_cutting_a_long_line_shows_no_part_of_a_secret():
    (line,), _ = shown(["x" * (MAX_LINE_CHARS - 4) + SECRET], [SECRET])
    assert line.endswith("x[hid")


def test_credentials_in_the_environment_are_secrets():
    env = {"AWS_SECRET_ACCESS_KEY": "a", "PGPASSWORD": "b", "AWS_REGION": "c", "HOME": "d"}
    assert secrets_in(env) == ["a", "b"]


def test_the_cause_outlasts_a_flood():
    error = {"@message": "Error: No quota", "diagnostic": {"severity": "error", "detail": "Ask."}}
    lines, cause = shown(["noise"] * 2 * MAX_LINES + [error, "[1]", "more"])
    assert len(lines) == MAX_LINES + 1
    assert cause == "Error: No quota\nAsk."
