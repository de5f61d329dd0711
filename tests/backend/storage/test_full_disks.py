"""The errors of a full disk, raised at chosen moments. bench_full_disk.py fills real ones."""

import os
from contextlib import contextmanager
from pathlib import Path

import pytest
from django.db import OperationalError, connection

from support.team import _StatedBench, step
from tailwatch.core.quantities import MINUTE
from tailwatch_workers.hosts.local import local_host
from tailwatch_workers.measuring.common.context import NO_DEPENDENCIES
from tailwatch_workers.measuring.common.disk_space import HostFullError
from tailwatch_workers.measuring.common.errors import CommitError
from tailwatch_workers.measuring.common.jobs import DetachedJob
from tailwatch_workers.runs.steps.lifecycle import MAX_UNFINISHED_STEPS, advance_run


@contextmanager
def no_room_in(*tables):
    with connection.cursor() as cursor:
        cursor.execute(
            "CREATE FUNCTION no_room() RETURNS trigger LANGUAGE plpgsql"
            " AS 'BEGIN RAISE disk_full; END'"
        )
        for table in tables:
            cursor.execute(
                f"CREATE TRIGGER no_room BEFORE INSERT ON {table} EXECUTE FUNCTION no_room()"
            )
    try:
        yield
    finally:
        with connection.cursor() as cursor:
            cursor.execute("DROP FUNCTION no_room CASCADE")


@pytest.fixture
def run(team):
    """About to measure."""
    team.commit("A change")
    team.poll()
    team.work(until=lambda: team.project.runs.filter(lease__state="ready").exists())
    return team.project.runs.get()


def test_a_run_waits_for_room_in_the_database_and_the_api_says_why(team, run):
    with no_room_in("runs_round", "projects_secret"):
        for _ in range(MAX_UNFINISHED_STEPS + 2):
            with pytest.raises(OperationalError):
                step(run, advance_run)
        refused = team.api("PUT", "/projects/shop/secrets/A", 507, value="a value", scopes=["load"])
        assert refused["detail"] == "The database's disk is full."
    step(run, advance_run)
    team.work()
    assert team.api("GET", f"/runs/{run.id}")["state"] == "finished"


def test_a_worker_without_room_says_so_and_blames_no_commit(team, run, monkeypatch):
    monkeypatch.setattr(_StatedBench, "install", lambda *_: Path("/dev/full").write_text("a"))
    for _ in range(MAX_UNFINISHED_STEPS - 1):
        with pytest.raises(OSError, match="No space"):
            step(run, advance_run)
    step(run, advance_run)
    assert "The worker's disk is full" in run.result["error"]
    assert (run.state, run.result["failed_commit"]) == ("failed", None)


@pytest.mark.parametrize(
    ("build", "error"), [("cp /bin/sh /dev/full", HostFullError), ("exit 1", CommitError)]
)
def test_a_build_without_room_is_not_a_broken_commit(tmp_path, build, error):
    with local_host(tmp_path / "host", tmp_path / "cache", {"PATH": os.defpath}) as host:
        job = DetachedJob(host, "build", "a" * 40, "the build", "building", 5 * MINUTE)
        with pytest.raises(error):
            job.run(
                lambda: host.spawn("build", ["/bin/sh", "-c", build], deadline_ns=5 * MINUTE),
                NO_DEPENDENCIES,
            )
