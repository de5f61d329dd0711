"""A target that listens in the wrong place is told where, and what to change."""

import pytest

from support.benches import TEST_SERVER, confined_machine, measure, source_in, spec_with
from support.lab import lab
from tailwatch.apps.projects.public import public_error
from tailwatch_workers.measuring.common.errors import CommitError


def failure(hosts, folder, start):
    source = source_in(folder, spec_with(target={"start": start, "ready_timeout": "3s"}))
    with pytest.raises(CommitError, match="was not ready on") as raised:
        measure(hosts, source)
    return str(raised.value)


def test_loopback_on_a_fleet_is_named(tmp_path):
    (tmp_path / "lab").mkdir()
    with lab(tmp_path / "lab", generators=1) as lease, lease.connect() as hosts:
        error = failure(hosts, tmp_path / "repo", f"{TEST_SERVER} --listen 127.0.0.1:$PORT")
        address = hosts.target.places.address
    assert "It listens on 127.0.0.1:" in error
    assert f"but $HOST is {address}. Make it listen on $HOST, or on 0.0.0.0." in error
    assert address not in error.splitlines()[0] + public_error(error)


@pytest.mark.parametrize(
    ("start", "advice"),
    [
        (f"{TEST_SERVER} --listen 127.0.0.1:0", "Make it listen on the port in $PORT."),
        (f"{TEST_SERVER} --listen 127.0.0.2:$PORT", "It listens on 127.0.0.2:"),
        ("sleep 60", "Nothing listens on that port."),
    ],
    ids=["port", "address", "nowhere"],
)
def test_the_advice_is_given_in_the_sandbox_too(tmp_path, start, advice):
    readable = {"readable": [str(TEST_SERVER)]}
    with confined_machine(tmp_path / "machine", readable) as hosts:
        assert advice in failure(hosts, tmp_path / "repo", start)
