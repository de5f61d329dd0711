"""The file as the real Compose resolves it. test_compose_services.py runs it."""

import json
import re
import stat
import tomllib
from pathlib import Path

import pytest
from cryptography.fernet import Fernet

from build_tools.hatch_hook import _BUNDLED_FOLDERS
from support.compose import ROOT, Checkout, dockerfile_stages, image_environment
from tailwatch_cli.embedded import programs

PINNED = re.compile(r"[\w/]+:v?\d+\.\d+(\.\d+)?(-[\w.-]+)?")


@pytest.fixture
def checkout(tmp_path):
    return Checkout(tmp_path / "with space")


@pytest.fixture
def services(checkout):
    checkout.make_env()
    return checkout.config()["services"]


def secrets_of(checkout):
    values = checkout.values().items()
    return {name: value for name, value in values if name.endswith(("KEY", "TOKEN", "PASSWORD"))}


def test_secrets_are_private_and_never_alike(checkout, tmp_path):
    other = Checkout(tmp_path / "other")
    assert checkout.make_env().returncode == other.make_env().returncode == 0
    made = [*secrets_of(checkout).values(), *secrets_of(other).values()]
    assert len(set(made)) == 14 and min(map(len, made)) >= 44
    assert stat.S_IMODE(checkout.env_file.stat().st_mode) == 0o600
    Fernet(checkout.values()["TAILWATCH_ENCRYPTION_KEY"])


def test_secrets_are_never_replaced(checkout):
    checkout.make_env()
    before = checkout.values()
    again = checkout.make_env("https://tailwatch.example.com")
    assert again.returncode == 2 and "is left alone" in again.stderr
    assert checkout.values() == before


@pytest.mark.parametrize("address", ["tailwatch.example.com", "https://a\nB=c", "https://$HOME"])
def test_a_bad_address_writes_nothing(checkout, address):
    refused = checkout.make_env(address)
    assert refused.returncode == 2 and "An address" in refused.stderr
    assert not checkout.env_file.exists()


def test_compose_refuses_to_go_without_any_one_secret(checkout):
    checkout.make_env()
    whole = checkout.env_file.read_text()
    for name, value in secrets_of(checkout).items():
        checkout.env_file.write_text(whole.replace(value, ""))
        refused = checkout.try_config()
        assert refused.returncode and name in refused.stderr and "make-env.sh" in refused.stderr


def test_no_secret_is_an_argument_or_goes_where_it_is_not_needed(checkout, services):
    def holders(name):
        value = checkout.values()[name]
        return {each for each, service in services.items() if value in json.dumps(service)}

    assert holders("TAILWATCH_ENCRYPTION_KEY") == {"migrate", "web", "worker", "scheduler"}
    assert holders("TAILWATCH_COMPOSE_GRAFANA_PASSWORD") == {"grafana"}
    assert "grafana" not in holders("TAILWATCH_COMPOSE_POSTGRES_PASSWORD")
    commands = str([(each.get("command"), each.get("healthcheck")) for each in services.values()])
    assert not [name for name, value in secrets_of(checkout).items() if value in commands]


def test_only_the_web_server_and_grafana_are_published_and_to_loopback(services):
    published = {
        name: [(port["host_ip"], port["published"], port["target"]) for port in service["ports"]]
        for name, service in services.items()
        if "ports" in service
    }
    assert published == {
        "web": [("127.0.0.1", "8000", 8000)],
        "grafana": [("127.0.0.1", "3000", 3000)],
    }


def test_what_is_added_to_the_env_file_takes_effect(checkout):
    checkout.make_env()
    with checkout.env_file.open("a") as file:
        file.write("EMAIL_URL=smtp://mail\nTAILWATCH_COMPOSE_WORKERS=5\n")
        file.write("TAILWATCH_COMPOSE_WEB_ADDRESS=0.0.0.0:80\n")
    services = checkout.config()["services"]
    assert services["worker"]["environment"]["EMAIL_URL"] == "smtp://mail"
    assert services["worker"]["deploy"]["replicas"] == 5
    assert services["web"]["ports"][0]["published"] == "80"


def test_extra_packages_are_in_every_build_once_they_are_in_the_env_file(checkout):
    checkout.make_env()
    with checkout.env_file.open("a") as file:
        file.write('EXTRA_PACKAGES="build-essential cmake"\n')
    builds = [each["build"] for each in checkout.config()["services"].values() if "build" in each]
    assert [each.get("args") for each in builds] == [
        {"EXTRA_PACKAGES": "build-essential cmake"}
    ] * 4


def test_credentials_and_binaries_come_from_the_host_into_the_home(checkout, services):
    """Builds are kept out of the home. The web server needs a profile too, for a bucket."""
    home = image_environment()["TAILWATCH_HOME"]
    for name in ("migrate", "web", "worker", "scheduler"):
        mounts = {each["target"]: each["source"] for each in services[name]["volumes"]}
        for folder in ("credentials", "binaries"):
            assert mounts[f"{home}/{folder}"] == str(checkout.path / folder)
        for variable in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"):
            assert services[name]["environment"][variable].startswith(f"{home}/credentials/")
    assert {"/credentials/", "/binaries/"} <= set((ROOT / ".gitignore").read_text().split())


def test_the_manual_has_every_variable_of_composes_own():
    def names(path):
        return set(re.findall(r"TAILWATCH_COMPOSE_\w+", (ROOT / path).read_text()))

    assert names("docker-compose.yml") == names("docs/operations/deploy.md")


def test_images_are_pinned_and_postgres_is_the_one_that_is_tested(services):
    images = [service["image"] for service in services.values() if "build" not in service]
    base = dockerfile_stages()[0][0][1].split()[0]
    assert len(images) == 4 and all(map(PINNED.fullmatch, [*images, base]))
    major = re.search(r"\d+", programs.POSTGRESQL)[0]
    assert services["postgres"]["image"].startswith(f"postgres:{major}.")


def test_every_lasting_service_is_checked_and_restarted(services):
    del services["migrate"]
    for service in services.values():
        assert service["healthcheck"]["test"] and service["restart"] == "unless-stopped"


def test_every_mounted_path_exists_and_is_read_only(services):
    mounts = [mount for service in services.values() for mount in service.get("volumes", ())]
    bound = [mount for mount in mounts if mount["type"] == "bind"]
    assert bound and all(Path(each["source"]).exists() and each["read_only"] for each in bound)


def test_grafana_is_given_what_its_provisioning_names(services):
    grafana = services["grafana"]
    mounts = {mount["target"]: Path(mount["source"]) for mount in grafana["volumes"]}
    folders = (
        mounts[f"/etc/grafana/provisioning/{each}"] for each in ("dashboards", "datasources")
    )
    text = "".join(path.read_text() for folder in folders for path in folder.glob("*.yml"))
    variables = re.findall(r"\$\{?(\w+)", text)
    assert len(variables) == 2
    for variable in variables:
        assert grafana["environment"][variable] == services["migrate"]["environment"][variable]
    (folder,) = re.findall(r"path: (\S+)", text)
    assert list(mounts[folder].glob("*.json"))
    assert set(re.findall(r"url: (?:http://)?(\w+):", text)) == {"postgres", "prometheus"}
    assert f"database: {services['postgres']['environment']['POSTGRES_DB']}\n" in text


def test_the_image_holds_only_what_was_installed_and_runs_as_a_user(services):
    *_, build, final = dockerfile_stages()
    assert build[0] == ("FROM", "base AS build")
    assert [text for kind, text in final if kind == "COPY"] == [
        "--from=build /opt/tailwatch /opt/tailwatch"
    ]
    last = dict(final)
    assert int(last["USER"].partition(":")[0]) > 0
    assert json.loads(last["CMD"]) == services["web"]["command"]
    # A new volume takes its owner from the image's folder.
    named = {
        name: {each["target"] for each in services[name]["volumes"] if each["type"] == "volume"}
        for name in ("migrate", "worker")
    }
    env = image_environment()
    assert named["worker"] == {env["TAILWATCH_ARTIFACTS"], env["TAILWATCH_CACHE"]}
    assert named["migrate"] <= set(last["RUN"].partition("install -d -o 10001")[2].split())


def test_the_build_is_sent_all_that_the_wheel_is_made_of_and_nothing_else():
    lines = (ROOT / ".dockerignore").read_text().splitlines()
    assert next(line for line in lines if not line.startswith("#")) == "*"
    sent = [ROOT / line[1:] for line in lines if line.startswith("!")]
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    wheel = project["tool"]["hatch"]["build"]["targets"]["wheel"]
    needed = [*wheel["packages"], wheel["hooks"]["custom"]["path"], *_BUNDLED_FOLDERS]
    needed += [project["project"].get("readme", "pyproject.toml"), "generator", "requirements.txt"]
    linked = [path.resolve() for path in (ROOT / "infra").rglob("*") if path.is_symlink()]
    assert all(path.exists() for path in sent)
    for path in [*(ROOT / name for name in needed), *linked]:
        assert any(map(path.is_relative_to, sent)), path
