"""Pull requests, channels, accounts and other CI, by the commands, on a running server."""

import json
import re
import subprocess

import httpx
import pytest
from standardwebhooks import Webhook

from support.forges import TOKEN, GitHub, serving
from support.projects import WatchedProject, api, patiently
from support.repos import MUCH_SLOWER, server_repo
from support.services import TAILWATCH, environment_for
from support.slack import slack


@pytest.fixture
def cli(shared_up):
    def cli(*arguments):
        done = shared_up.cli(*arguments)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return cli


def test_a_hook_leads_to_a_failed_status_and_a_comment(shared_up, cli, tmp_path):
    repo = server_repo(tmp_path / "repo")
    project = WatchedProject(shared_up, "pulls", repo, "--history", 0)
    (tmp_path / "token").write_text(f"{TOKEN}\r\n")
    with serving(GitHub(repo)) as forge:
        where = ("--api-url", forge.url, "--repository", "team/shop")
        told = cli(
            "project", "connect", "pulls", "github", "--token-file", tmp_path / "token", *where
        )
        url, secret = re.search(r"URL: +(\S+)\n +Secret: +(\S+)", told).groups()
        repo.git("switch", "--create", "topic")
        slow = repo.plant("Wait", **MUCH_SLOWER)
        forge.push(7, slow, title="Wait \x1b[2J a little")
        body, headers = forge.hook(7, secret=secret)
        assert httpx.post(url, content=body, headers=headers, trust_env=False).status_code == 202

        (comment,) = patiently(lambda: list(forge.comments.values()))
        assert forge.states(slow)[-1] == "failure"
        assert "**regressed**" in comment["body"]
        assert re.search(r"7 +\w+ +Wait  \[2J a little +p50 .* rose", cli("pull", "list", "pulls"))
        cli("project", "disconnect", "pulls")
    assert project.findings() == project.mails() == []
    logs = "".join(path.read_text() for path in (shared_up.home / "logs").iterdir())
    assert TOKEN not in logs and secret not in logs


def test_triggers_and_channels_are_set_and_tried(shared_up, cli, tmp_path):
    project = WatchedProject(shared_up, "tuned", server_repo(tmp_path / "repo"), "--history", 0)
    cli(
        "trigger",
        "set",
        "tuned",
        "nightly",
        "--cron",
        "0 2 1 1 *",
        "--path",
        "src",
        "--budget",
        "2m",
    )
    cli("trigger", "set", "tuned", "nightly", "--time-zone", "Asia/Tokyo", "--path", "")
    cli("trigger", "remove", "tuned", "push")
    (trigger,) = json.loads(cli("trigger", "list", "tuned", "--json"))
    assert (trigger["paths"], trigger["budget_seconds"]) == ([], 120)
    assert "-12-31T17:00" in trigger["next_at"]

    with slack() as receiver:
        added = cli("channel", "add", "tuned", "webhook", receiver.url, "--min-change", "10 %")
        mail, hook = (each["id"] for each in json.loads(cli("channel", "list", "tuned", "--json")))
        cli("channel", "test", mail), cli("channel", "test", hook)
    event = Webhook(re.search(r"whsec_\S+", added)[0]).verify(*receiver.requests[0])
    assert event["type"] == "project.test"
    assert [each["Subject"] for each in project.mails()] == ["tuned can reach this channel"]
    refused = shared_up.cli("channel", "test", hook)
    assert (refused.returncode, "cannot connect to 127.0.0.1" in refused.stderr) == (2, True)
    assert re.search(r"test +- +failed", cli("channel", "deliveries", "tuned"))


def test_another_ci_is_gated_with_a_token_that_can_do_little_else(shared_up, cli, tmp_path):
    repo = server_repo(tmp_path / "repo")
    WatchedProject(shared_up, "gated", repo, "--history", 0)
    repo.git("switch", "--create", "topic")
    slow = repo.plant("Wait", **MUCH_SLOWER)
    token = cli("token", "add", "CI", "--scope", "write", "--project", "gated").strip()
    server = {"TAILWATCH_URL": shared_up.url, "TAILWATCH_TOKEN": token, "no_proxy": "*"}

    def in_ci(*arguments):
        env = environment_for(tmp_path / "nowhere", server | {"NO_PROXY": "*"})
        return subprocess.run([*TAILWATCH, *arguments], env=env, capture_output=True, text=True)

    assert in_ci("run", "gated", slow, "--merge-base", "--wait").returncode == 1
    assert "scope admin" in in_ci("project", "set", "gated", "--public").stderr
    tokens = json.loads(cli("token", "list", "--json"))
    cli("token", "revoke", next(each["id"] for each in tokens if each["name"] == "CI"))
    refused = in_ci("run", "gated", "--wait")
    assert (refused.returncode, "does not accept the token" in refused.stderr) == (2, True)


def test_a_colleague_is_added_and_given_a_finding(regressed_project, cli):
    up = regressed_project.up
    link = cli("user", "add", "nina", "--email", "nina@example.com").split()[-1]
    cli("member", "set", "shop", "nina", "viewer")
    (finding,) = json.loads(cli("finding", "list", "shop", "--json"))
    shown = cli("finding", "set", finding["id"], "--assignee", "nina", "--note", "Yours")
    assert re.search(r"admin +assignee +nina\n.*admin +note +Yours", shown)
    with httpx.Client(base_url=up.url, trust_env=False) as browser:
        csrf = {"X-CSRFToken": browser.get(link).cookies["tailwatch_csrf"]}
        browser.post("/api/v1/session/link", json={"secret": link.split("#")[1]}, headers=csrf)
        assert browser.get(f"/api/v1/findings/{finding['id']}").json()["assignee"] == "nina"
        cli("member", "remove", "shop", "nina")
        assert browser.get(f"/api/v1/findings/{finding['id']}").status_code == 404
    assert api(up, "/projects/shop/members")["items"] == []
