"""A run pins the recording that its scenarios replay."""

from support.team import spec_of

REPLAYING = spec_of(steady={"load": {"rps": 2000, "replay": "day.log"}})


def test_a_new_recording_starts_a_new_series(team):
    for content in ("one", "one", "two"):
        team.commit("Record", files={"tailwatch.yml": REPLAYING, "day.log": content})
        team.settle()
    assert team.project.series.filter(metric="p50").count() == 2
    (load,) = team.project.runs.latest("id").plan["scenarios"]["steady"]["load"]
    assert load["replay"]["blob"] == team.repo.git("rev-parse", "HEAD:day.log")


def test_a_missing_recording_fails_the_run_and_blames_no_commit(team):
    team.commit("Forget the file", files={"tailwatch.yml": REPLAYING})
    team.settle()
    result = team.project.runs.get().result
    assert "no file day.log to replay" in result["error"]
    assert result["failed_commit"] is None
