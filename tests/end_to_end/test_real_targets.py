"""What real servers need, each through the whole server and on the `lab` fleet."""

import json
import sys
import time
from datetime import datetime, timedelta
from pathlib import Path

import psutil
import yaml

from support import services
from support.benches import SERVE, TEST_SERVER
from support.installation import BRIEF, granting
from support.projects import ENDED, api, patiently
from support.repos import QUICK_SCENARIO, Repo
from support.services import wait_until
from support.slack import slack
from support.web import web

AS_NOBODY = "setpriv --reuid=65534 --regid=65534 --clear-groups"


def repo_with(server, name, files=None, scenario=None, **keys):
    spec = {"scenarios": {"steady": QUICK_SCENARIO | BRIEF | {"budget": "1s"} | (scenario or {})}}
    repo = Repo(server.home / f"{name}-repo")
    repo.commit("Begin", {"tailwatch.yml": yaml.safe_dump(spec | keys)} | (files or {}))
    return server.watch(name, repo, name)


def value_of(run, metric):
    return next(each["value"] for each in run["result"]["values"] if each["metric"] == metric)


def until_compared(server, run_id, meanwhile=lambda: time.sleep(0.5)):
    """Its noise check is not waited for, since that would only start the same things again."""
    run = wait_until(lambda: meanwhile() or ((run := server.run(run_id))["result"] and run), 240)
    if run["state"] not in ENDED:
        server.cli("cancel", run_id)
    return run


def test_a_service_has_its_own_postgresql_and_no_secret_shows_anywhere(server):
    server.add_lab_fleet("stock")
    programs, service = services.postgres_programs(), f"{sys.executable} service.py"
    password = {"PGUSER": "stock", "PGPASSWORD": "${{ secrets.DB_PASSWORD }}"}
    # The lab's user is root, which PostgreSQL refuses, and nobody else may enter its home.
    here = f"{AS_NOBODY} {programs}/%s -D /proc/self/cwd"
    prepare = [
        'printf %s "$PGPASSWORD" >password; mkdir -m 700 data; chown 65534 data; cd data',
        f"{here % 'initdb'} --no-sync -U stock -A scram-sha-256 --pwfile ../password",
        "echo host all all all scram-sha-256 >>pg_hba.conf",
    ]
    database = {
        "prepare": {"run": prepare, "env": password},
        "start": f"cd data; exec {here % 'postgres'} -h $HOST -p $PORT -k '' -F",
        "ready_command": f"{programs}/pg_isready -h $HOST -p $PORT",
    }
    target = {
        "helpers": {"db": database},
        "env": password | {"KEY_FILE": "${{ secret_files.KEY }}"},
        "start": f"exec {service}",
        "before_trial": f"{service} issue",
        "headers": {"Authorization": "Bearer ${{ trial.TOKEN }}", "X-Key": "${{ secrets.KEY }}"},
    }
    files = {"service.py": Path(services.__file__).with_name("stock_service.py").read_text()}
    # Long enough that a busy machine's look at its processes still meets the generator.
    repo = repo_with(server, "stock", files, {"duration": "3s"}, target=target)

    refused = server.ended(server.queue("stock"))
    assert "needs the secret DB_PASSWORD" in refused["summary"]
    assert "tailwatch secret set stock DB_PASSWORD" in refused["summary"]
    assert refused["vm_hours"] == 0
    for name, scopes in (("DB_PASSWORD", ["target"]), ("KEY", ["target", "load"])):
        options = [f"--for={scope}" for scope in scopes]
        stored = server.cli("secret", "set", "stock", name, *options, input=f"{name}-s3cret\n")
        assert stored.returncode == 0, stored.stderr

    commands = set()

    def note_processes():
        every = psutil.process_iter(["cmdline"])
        commands.update(" ".join(each.info["cmdline"] or ()) for each in every)

    run = until_compared(server, server.queue("stock"), note_processes)
    assert run["result"]["error"] is None
    assert value_of(run, "requests") > 0 == value_of(run, "errors")
    assert any("--request-header-file" in each for each in commands)
    assert [each for each in commands if "-s3cret" in each] == []

    repo.commit("Crash", {"CRASH": ""})
    crashed = server.ended(server.queue("stock"))
    assert "the target exited with status 3 under load" in crashed["summary"]
    assert "[hidden] [hidden] [hidden]" in crashed["result"]["error"]
    assert "s3cret" not in server.everything_stored() + server.cli("secret", "list", "stock").stdout


def test_a_long_build_outlives_its_worker_extends_its_lease_and_serves_the_next(server, tmp_path):
    options = ["--var=builder=true", "--lifetime=10m", "--idle=0s", granting(tmp_path)]
    server.add_lab_fleet("envoy", *options)
    began, gate = tmp_path / "began", tmp_path / "gate"
    hold = f"echo $HOME >>{began}; until [ -e {gate} ]; do sleep 0.1; done"
    build = {"run": [hold, f"cp {TEST_SERVER} server"], "outputs": "server", "timeout": "1h"}
    repo_with(
        server, "envoy", build=build, target={"start": SERVE.replace(str(TEST_SERVER), "./server")}
    )
    run_id = server.queue("envoy")
    wait_until(began.exists, 240)
    (lease,) = api(server, "/fleets/envoy")["leases"]
    expiry = datetime.fromisoformat(lease["expires_at"])
    assert expiry - datetime.now(expiry.tzinfo) > timedelta(hours=1)

    server.kill_worker()
    server.start_worker()
    connections = "SELECT 1 FROM fleets_lease WHERE id = %s AND connections > 1"
    patiently(lambda: server.sql(connections, lease["id"]), 120)
    gate.touch()
    first = until_compared(server, run_id)
    second = until_compared(server, server.queue("envoy"))
    assert first["lease"]["id"] == lease["id"] != second["lease"]["id"]
    assert min(value_of(first, "requests"), value_of(second, "requests")) > 0
    assert ["/builder/" in home for home in began.read_text().split()] == [True, True]
    assert "Using the outputs of an earlier build" in server.log(second["id"])
    assert server.leftovers(lease["id"]) == []


def test_a_run_waits_without_a_lease_for_an_artifact_that_is_late(server):
    server.add_lab_fleet("late")
    target = {"start": "exec ./tailwatch-test-server --listen $HOST:$PORT"}
    repo = repo_with(server, "late", artifact="upload", target=target)

    def upload(commit):
        done = server.cli(
            "artifact", "upload", "late", TEST_SERVER, commit, "--json", cwd=repo.path
        )
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    base, run_id = upload("--commit=HEAD~"), server.queue("late")
    waiting = patiently(
        lambda: "Waiting for the artifact" in (r := server.run(run_id))["progress"] and r
    )
    patiently(lambda: not api(server, "/fleets/late")["leases"])
    assert (server.run(run_id)["state"], waiting["vm_hours"]) == ("queued", 0)
    head = upload("--commit=HEAD")
    run = until_compared(server, run_id)
    assert value_of(run, "requests") > 0
    assert (run["base"]["sha"], run["head"]["sha"]) == (base["commit"], head["commit"])
    assert run["artifacts"][head["commit"]]["digest"] == head["digest"]


def test_a_scheduled_service_that_gets_slower_alerts_after_a_repeat(server):
    state = {"version": "1.0", "seconds": 0.25}

    def answer(path, _):
        time.sleep(state["seconds"] if path == "/stock" else 0)
        return 200, json.dumps({"build": {"version": state["version"]}}).encode()

    def runs():
        return api(server, "/projects/staging/runs")["items"][::-1]

    def next_tick(expected):
        server.sql("UPDATE triggers_trigger SET next_at = now() WHERE cron <> ''")
        server.sql("UPDATE projects_project SET due_at = now() WHERE name = 'staging'")
        patiently(lambda: [run["state"] in ENDED for run in runs()] == [True] * expected, 240)

    with web(answer) as service, slack() as webhook:
        server.add_lab_fleet("staging", f"--var=loopback_ports=[{service.server_port}]")
        load = {"rps": 20, "connections": 3, "path": "/stock", "timeout": "30s"}
        scenario = {"load": load, "warmup": "0", "duration": "100ms", "watch": {"mean": "20%"}}
        scenario["budget"] = "2s"
        target = {"url": service.url, "version": {"path": "/about", "key": "build.version"}}
        spec = server.home / "staging.yml"
        spec.write_text(yaml.safe_dump({"target": target, "scenarios": {"steady": scenario}}))
        command = ["service", "add", "staging", spec, "--fleet=staging", "--slack", webhook.url]
        assert "may get 10 requests a second" in server.cli(*command, "--max-rps=10").stderr
        added = server.cli(*command, "--max-rps=20", "--cron=0 0 29 2 *")
        assert added.returncode == 0, added.stderr
        for count in range(1, 6):
            next_tick(count)
        assert [run["state"] for run in runs()] == ["finished"] * 5, runs()[0]["summary"]
        assert webhook.messages == []

        state |= {"version": "1.1", "seconds": 4}
        next_tick(7)
        (message,) = patiently(lambda: webhook.messages, 60)

    slow, repeat = (server.run(run["id"]) for run in runs()[-2:])
    assert (slow["cause"], repeat["kind"]) == ("schedule", "confirmation")
    assert slow["lease"]["id"] != repeat["lease"]["id"]
    assert message["text"].startswith("staging: mean latency in steady rose")
    assert "in version 1.1" in message["text"]
    assert "not against a second commit measured at the same time" in json.dumps(message)
    assert [run["head"]["subject"] for run in runs()] == ["1.0"] * 5 + ["1.1"] * 2
    assert "rss" not in {each["metric"] for each in slow["result"]["values"]}
    ((outputs,),) = server.sql(
        "SELECT outputs FROM fleets_lease WHERE id = %s", slow["lease"]["id"]
    )
    assert [host["role"] for host in outputs["hosts"]] == ["generator"]


def test_a_cancelled_runs_deployment_is_torn_down_before_its_lease_goes(server, tmp_path):
    variables = {"writable": [str(tmp_path)]}
    api(server, "/fleets", "POST", name="cluster", module="local", variables=variables)
    up, down = tmp_path / "up", tmp_path / "down"
    target = {"deploy": f"touch {up}; sleep 200", "teardown": f"sleep 8; touch {down}"}
    repo_with(server, "cluster", target=target)
    run_id = server.queue("cluster")
    wait_until(up.exists, 240)
    lease = api(server, f"/runs/{run_id}/cancel", "POST")["lease"]["id"]
    assert server.leftovers(lease) == []
    assert down.exists()
