"""`compare --explain` on real compiled servers."""

import pytest

from support.profiles import FIVE_PERCENT_MORE, TWO_FUNCTIONS, profiled_repo

# The verdict is not what is tested, and an undecided comparison is profiled too.
EXPLAIN = ("compare", "HEAD~", "HEAD", "--explain", "--budget", "1ms")


@pytest.mark.parametrize(
    ("method", "change"),
    [("perf", FIVE_PERCENT_MORE), ("snapshots", TWO_FUNCTIONS | {"STOCK": 200_000})],
    ids=["perf, 5%", "snapshots"],
)
def test_the_slowed_function_is_named_first(tmp_path, method, change):
    repo = profiled_repo(tmp_path / "repo", {"method": method})
    repo.plant("Check more stock", **change)
    _, result = repo.tailwatch_json(*EXPLAIN, timeout=450)
    assert result["suspects"][:1] == [{"function": "check_stock"}], result
    (profile,) = result["profiles"]
    assert (profile["method"], profile["off_cpu"]) == (method, False)
    assert result["scenarios"][0]["rounds"] == 1 < profile["rounds"]


def test_an_added_sleep_is_reported_as_off_the_cpu(tmp_path):
    slow = {"load": {"rps": 30, "connections": 4}, "duration": "200ms", "pairing": "sequential"}
    repo = profiled_repo(tmp_path / "repo", **slow)
    repo.plant("Wait", **TWO_FUNCTIONS, WAIT_US=20_000)
    done = repo.tailwatch(*EXPLAIN, timeout=450)
    assert "In steady, the extra time was not on the CPU" in done.stdout, done


def test_a_command_that_fails_is_a_warning_and_leaves_the_verdict(tmp_path):
    repo = profiled_repo(tmp_path / "repo", {"command": "cat /proc/$PID/comm; exit 3"})
    status, result = repo.tailwatch_json(*EXPLAIN)
    assert (status, result["verdict"], result["profiles"]) == (0, "inconclusive", [])
    cause = "Could not profile steady: profile.command exited with status 3: server"
    assert cause in result["warnings"]
