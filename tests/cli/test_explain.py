"""`compare --explain` on real compiled servers."""

import subprocess

from support import repos
from support.profiles import FIVE_PERCENT_MORE, TWO_FUNCTIONS, profiled_repo

# The verdict is not what is tested, and an undecided comparison is profiled too.
EXPLAIN = ("compare", "HEAD~", "HEAD", "--explain", "--budget", "1ms")
PATIENCE = 900


def test_the_function_behind_five_percent_is_named_first(tmp_path):
    repo = profiled_repo(tmp_path / "repo", load={"rps": 1500}, duration="500ms")
    repo.plant("Check more stock", **FIVE_PERCENT_MORE)
    _, result = repo.tailwatch_json(*EXPLAIN, timeout=PATIENCE)
    assert result["suspects"][:1] == [{"function": "check_stock"}], result["profiles"]
    (profile,) = result["profiles"]
    assert (profile["method"], profile["off_cpu"]) == ("perf", False)
    assert result["scenarios"][0]["rounds"] == 1 < profile["rounds"]


def test_snapshots_name_it_where_perf_is_refused(tmp_path, monkeypatch):
    refusing = tmp_path / "without_perf"
    subprocess.run(["cc", "-o", refusing, repos.SERVER.with_name("without_perf.c")], check=True)
    monkeypatch.setattr(repos, "TAILWATCH", [refusing, *repos.TAILWATCH])
    repo = profiled_repo(tmp_path / "repo")
    repo.plant("Check far more stock", **TWO_FUNCTIONS | {"STOCK": 200_000})
    _, result = repo.tailwatch_json(*EXPLAIN, timeout=PATIENCE)
    assert result["suspects"][:1] == [{"function": "check_stock"}], result["profiles"]
    assert result["profiles"][0]["method"] == "snapshots"
    assert "cannot use perf: Operation not permitted" in result["profiles"][0]["notes"][0]


def test_an_added_sleep_is_reported_as_off_the_cpu(tmp_path):
    slow = {"load": {"rps": 30, "connections": 4}, "duration": "200ms", "pairing": "sequential"}
    repo = profiled_repo(tmp_path / "repo", **slow)
    repo.plant("Wait", **TWO_FUNCTIONS, WAIT_US=20_000)
    done = repo.tailwatch(*EXPLAIN, timeout=PATIENCE)
    assert "In steady, the extra time was not on the CPU" in done.stdout, done


def test_a_command_that_fails_is_a_warning_and_leaves_the_verdict(tmp_path):
    repo = profiled_repo(tmp_path / "repo", {"command": "cat /proc/$PID/comm; exit 3"})
    status, result = repo.tailwatch_json(*EXPLAIN)
    assert (status, result["verdict"], result["profiles"]) == (2, "inconclusive", [])
    cause = "Could not profile steady: profile.command exited with status 3: server"
    assert cause in result["warnings"]
