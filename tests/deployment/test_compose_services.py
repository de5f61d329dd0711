"""Each service's own command and environment, from an empty database to a measured commit."""

import json

import pytest

from support.compose import deployed
from support.installation import BRIEF
from support.projects import ENDED, patiently
from support.repos import server_repo, spec_text

ADDRESS = "https://web"
MANAGE = ("python", "-m", "tailwatch.manage")


@pytest.fixture(scope="module")
def compose():
    with deployed(ADDRESS) as deployment:
        yield deployment


def output(done):
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def get(compose, url, *options):
    return output(compose["web"].run("curl", "-sS", "--fail-with-body", *options, url))


@pytest.fixture(scope="module")
def token(compose):
    return json.loads(output(compose["web"].run(*MANAGE, "bootstrap")))["token"]


@pytest.fixture(scope="module")
def run(compose, token, tmp_path_factory):
    repo = server_repo(tmp_path_factory.mktemp("compose") / "repo", spec_text(**BRIEF))
    repo.commit("Add a README", {"README": "A shop.\n"})
    server = {"TAILWATCH_URL": "http://localhost:8000", "TAILWATCH_TOKEN": token}
    output(compose["web"].run("tailwatch", "project", "add", "shop", repo.path, **server))

    def api(path):
        return json.loads(get(compose, f"localhost:8000/api/v1{path}", "--oauth2-bearer", token))

    (ended,) = patiently(
        lambda: [each for each in api("/projects/shop/runs")["items"] if each["state"] in ENDED]
    )
    return api(f"/runs/{ended['id']}") | {"log": api(f"/runs/{ended['id']}/log")["text"]}


def test_a_commit_is_measured_and_the_web_server_has_the_workers_log(run):
    assert run["state"] == "finished", run
    assert "Building" in run["log"]


def test_prometheus_scrapes_the_result_and_has_the_rules(compose, run):
    def ask(path):
        login = f"tailwatch:{compose.values['TAILWATCH_METRICS_TOKEN']}"
        return json.loads(get(compose, f"prometheus:9090/api/v1/{path}", "--user", login))["data"]

    results = patiently(lambda: ask("query?query=tailwatch_result")["result"], 120)
    assert {each["metric"]["instance"] for each in results} == {"web:8000"}
    assert ask("rules")["groups"]
    anonymous = compose["web"].run("curl", "-sS", "--fail", "prometheus:9090/api/v1/rules")
    assert "401" in anonymous.stderr


def test_a_profile_in_the_credentials_folder_reaches_the_worker(compose):
    folder = compose.folder / "checkout/credentials/aws"
    folder.mkdir()
    (folder / "credentials").write_text("[bench]\naws_access_key_id=id\naws_secret_access_key=x\n")
    script = "import boto3; print(boto3.Session().get_credentials().access_key)"
    env = {"AWS_PROFILE": "bench", "AWS_EC2_METADATA_DISABLED": "true"}
    assert output(compose["worker"].run("python", "-c", script, **env)) == "id\n"


def test_grafanas_role_opens_with_the_generated_password(compose):
    psql = ("psql", "-h", "postgres", "-U", "tailwatch_grafana", "-Atc", "SELECT 1", "tailwatch")
    password = compose.values["TAILWATCH_GRAFANA_DATABASE_PASSWORD"]
    assert output(compose["postgres"].run(*psql, PGPASSWORD=password)) == "1\n"


def test_redis_wants_its_password(compose):
    assert (
        "NOAUTH" in compose["redis"].run("env", "-u", "REDISCLI_AUTH", "redis-cli", "ping").stdout
    )


def test_logs_are_json_with_the_runs_id_and_no_secret(compose, run):
    logs = {name: compose[name].log.read_text() for name in ("web", "worker", "scheduler")}
    lines = {name: list(map(json.loads, text.split("\n")[:-1])) for name, text in logs.items()}
    assert any("Listening" in line["message"] for line in lines["web"])
    own = [line for line in lines["worker"] if line.get("run_id") == run["id"]]
    assert any(line["message"].startswith("Building") for line in own)
    assert any("lease_id" in line for line in own)
    secrets = [value for value in compose.values.values() if len(value) >= 44]
    assert not [secret for secret in secrets if secret in str(logs)]


def test_djangos_checks_for_a_deployment_pass(compose):
    said = output(compose["web"].run(*MANAGE, "check", "--deploy", "--fail-level=DEBUG"))
    assert "no issues" in said


def test_the_doctor_finds_only_that_there_is_no_proxy(compose, token):
    notes = json.loads(output(compose["web"].run("tailwatch", "doctor", "--json")))["checks"]
    unwell = {note["check"]: note["status"] for note in notes if note["status"] != "ok"}
    # This machine's disk may be filling, and a scrape may have timed out while it was busy.
    for check in ("disks", "prometheus"):
        assert unwell.pop(check, "warning") == "warning", notes
    assert unwell == {"web": "warning", "mail": "skipped"}, notes


def test_the_web_container_can_make_a_backup(compose, token, tmp_path):
    script = 'tailwatch backup - > "$0" && tailwatch restore - --check < "$0"'
    done = compose["web"].run("sh", "-c", script, tmp_path / "backup.zip")
    assert done.returncode == 0 and "is intact" in done.stderr, done.stderr


def test_each_health_check_fails_once_its_service_is_gone(compose):
    """It leaves nothing running, so it comes last."""
    compose["worker"].stop()
    patiently(lambda: not compose["worker"].is_healthy(), 120)
    patiently(compose["scheduler"].is_healthy, 120)
    # A heartbeat is not enough: it must be this container's.
    assert compose["web"].run("python", "-m", "tailwatch.probe", "scheduler").returncode == 1
    compose["postgres"].stop()
    assert not compose["web"].is_healthy()
    for name in ("prometheus", "redis"):
        compose[name].stop()
    for name in ("postgres", "prometheus", "redis", "scheduler"):
        assert not compose[name].is_healthy(), name
