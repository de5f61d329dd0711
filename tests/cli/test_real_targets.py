"""Secrets, artifacts, a second repository and a running service, with no server."""

import yaml

from support.benches import BRIEF, SERVE, TEST_SERVER
from support.repos import Repo
from support.web import web


def spec_text(**keys):
    return yaml.safe_dump({"scenarios": {"steady": BRIEF}} | keys)


def test_somebody_elses_commit_is_measured_from_its_artifact_by_our_spec(tmp_path):
    theirs, ours = Repo(tmp_path / "theirs"), Repo(tmp_path / "ours")
    commit = theirs.commit("Release", {"tailwatch.yml": "not: ours"})
    with web(
        lambda _, h: (200, TEST_SERVER.read_bytes()) if h["Key"] == "s3cret" else (403, b"")
    ) as ci:
        url = ci.url + "/${{ TAILWATCH_COMMIT }}/server"
        target = {
            "templates": {"start.sh": "start.in"},
            "start": '[ -z "$TAILWATCH_SECRETS_KEY" ]; ls "$SPEC_DIR/start.in"; . ./start.sh',
        }
        spec = spec_text(
            artifact={"url": url, "headers": {"Key": "${{ secrets.KEY }}"}}, target=target
        )
        ours.commit(
            "Specify",
            {"tailwatch.yml": spec, "start.in": "exec ./server --listen ${{HOST}}:${{PORT}}"},
        )
        command = ("measure", "--spec-from", ours.path)
        assert "$TAILWATCH_SECRETS_KEY is not set" in theirs.tailwatch(*command).stderr
        env = {"TAILWATCH_SECRETS_KEY": "s3cret", "NO_PROXY": "127.0.0.1", "no_proxy": "127.0.0.1"}
        status, result = theirs.tailwatch_json(*command, env=env)
    assert (status, result["head"], result["error"]) == (0, commit, None)


def test_a_running_service_can_be_tried_from_any_folder_and_a_soak_is_not_compared(tmp_path):
    repo = Repo(tmp_path / "repo")
    with web(lambda *_: (200, b"v7\n")) as service:
        (tmp_path / "url.yml").write_text(spec_text(target={"url": service.url, "version": "/v"}))
        assert "Version: v7" in repo.tailwatch("measure", "--spec", tmp_path / "url.yml").stdout
    repo.commit(
        "Soak",
        {"tailwatch.yml": spec_text(target={"start": SERVE}, scenarios={"a": {"soak": "1h"}})},
    )
    assert "A soak has no baseline" in repo.tailwatch("compare", "HEAD", "HEAD").stderr
