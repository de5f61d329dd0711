"""`tailwatch rotate-key`: with given keys, under `tailwatch up`, and through Compose's script."""

import json
import re
import shutil
import subprocess
import threading
from contextlib import ExitStack, closing

import psycopg
import pytest
from cryptography.fernet import Fernet
from django.db import connection, transaction

from support import services
from support.api_examples import populate
from support.compose import Checkout
from support.projects import api
from support.repos import server_repo
from support.rows import make_project
from tailwatch import encryption
from tailwatch.adapters.environment import connection_name
from tailwatch.apps.projects.models import Project
from tailwatch.ops import key_rotation
from tailwatch.ops.backups.keys import checks_for

KEY = "TAILWATCH_ENCRYPTION_KEY"


def new_key():
    return Fernet.generate_key().decode()


def database_url():
    return "postgresql://{USER}:{PASSWORD}@{HOST}:{PORT}/{NAME}".format(**connection.settings_dict)


def encrypted_values(url):
    """Found by their looks in every table, and not by the code that is under test."""
    with psycopg.connect(url) as database:
        tables = database.execute(
            "SELECT relid::regclass::text FROM pg_stat_user_tables"
        ).fetchall()
        rows = [database.execute(f"SELECT t::text FROM {name} t").fetchall() for (name,) in tables]
    return re.findall(r"v1:(gAAAA[\w=-]+)", str(rows))


def opened_by(key, url):
    """How many of the stored values it opens, and how many it does not."""
    values = encrypted_values(url)
    unreadable = checks_for(key, values)[1]
    return len(values) - unreadable, unreadable


def tailwatch(home, *arguments, **env):
    command, env = [*services.TAILWATCH, *map(str, arguments)], services.environment_for(home, env)
    return subprocess.run(command, env=env, capture_output=True, text=True, timeout=300)


def test_a_running_server_goes_on_through_a_killed_rotation_and_a_whole_one(tmp_path):
    home, backup, repo = tmp_path / "home", tmp_path / "old.zip", server_repo(tmp_path / "repo")

    def keys():
        return json.loads((home / "secrets.json").read_text())["encryption_key"].split(",")

    with services.running_up(home) as up:
        url, (first,) = up.services["database"], keys()
        api(up, "/projects", "POST", name="shop", repository=str(repo.path), history=0)
        services.wait_until(lambda: api(up, "/projects/shop")["tip"], 120)
        assert up.cli("backup", backup).returncode == 0

        with psycopg.connect(url) as blocker:
            blocker.execute("SELECT 1 FROM projects_project FOR UPDATE")
            env = services.environment_for(home)
            with subprocess.Popen([*services.TAILWATCH, "rotate-key"], env=env) as killed:
                services.wait_until(lambda: opened_by(first, url)[1], 120)
                killed.kill()
        assert api(up, "/projects/shop")["repository"] == str(repo.path)
        held = "SELECT 1 FROM pg_locks WHERE locktype = 'advisory' AND mode = 'ExclusiveLock'"
        with psycopg.connect(url, autocommit=True) as database:
            services.wait_until(lambda: not database.execute(held).fetchall())

        done = up.cli("rotate-key")
        assert done.returncode == 0, done.stderr
        assert not [key for key in keys() if key in done.stdout + done.stderr]
        # The web server writes, and a worker reads the repository's address, with no restart.
        api(up, "/projects/shop/secrets/TOKEN", "PUT", value="s3cret", scopes=["load"])
        api(up, "/projects/shop/triggers/push", "PUT", event="tag")
        tip = repo.commit("Add a README", {"README": "A shop.\n"})
        services.wait_until(lambda: api(up, "/projects/shop")["tip"]["sha"] == tip, 120)
        assert opened_by(keys()[0], url)[1] == opened_by(first, url)[0] == 0

        elsewhere = tailwatch(home, "rotate-key", **{KEY: ",".join([new_key(), *keys()])})
        assert "A running Tailwatch process encrypts with another key" in elsewhere.stderr
    assert "decrypts its secrets" in tailwatch(home, "restore", backup, "--check").stderr


def test_a_given_key_takes_over_every_kind_of_secret(transactional_db, settings, tmp_path):
    with ExitStack() as world:
        with transaction.atomic():
            world.enter_context(populate(tmp_path, settings))
        old, new, url = settings.ENCRYPTION_KEY, new_key(), database_url()
        before = sorted(map(Fernet(old).decrypt, encrypted_values(url)))
        connection.close()

        def rotate(keys):
            return tailwatch(tmp_path, "rotate-key", DATABASE_URL=url, **{KEY: keys})

        assert "holds one key" in rotate(old).stderr
        assert "encrypted with a key that is not given" in rotate(f"{new},{new_key()}").stderr
        assert opened_by(old, url) == (len(before), 0)
        assert rotate(f"{new},{old}").returncode == 0
        assert sorted(map(Fernet(new).decrypt, encrypted_values(url))) == before


def test_a_write_that_was_under_way_is_neither_lost_nor_left_behind(transactional_db, settings):
    project, old, new = make_project(), settings.ENCRYPTION_KEY, new_key()
    late = encryption.EncryptedTextField().get_prep_value("written meanwhile")
    settings.ENCRYPTION_KEY = f"{new},{old}"
    name = connection_name(settings.ENCRYPTION_KEY, "")
    with closing(psycopg.connect(database_url(), application_name=name)) as worker:
        worker.execute("SELECT 1")

        def write():
            worker.execute("UPDATE projects_project SET token = %s", [late])
            worker.commit()

        threading.Timer(1, write).start()
        key_rotation.encrypt_under_first_key(print)
    settings.ENCRYPTION_KEY = new
    assert Project.objects.get(id=project.id).token == "written meanwhile"


def test_a_value_that_changed_since_it_was_read_stays(transactional_db, settings):
    project = make_project()
    settings.ENCRYPTION_KEY = f"{new_key()},{settings.ENCRYPTION_KEY}"
    key_rotation.encrypt_under_first_key(lambda message: project.store(token=message))
    assert Project.objects.get().token.startswith("Encrypting")


class ComposeCheckout(Checkout):
    """Its `docker` notes each call with the keys that .env then holds, and can fail at one."""

    def rotate(self, failing="nothing"):
        log, docker = self.path / "calls", self.path / "bin/docker"
        docker.parent.mkdir(exist_ok=True)
        docker.write_text(
            f'#!/bin/sh\n. ./.env\necho "$* ${KEY}" >> calls\n[ "$2" != {failing} ]\n'
        )
        docker.chmod(0o755)
        log.write_text("")
        command = [shutil.which("sh"), self.path / "infra/compose/rotate-key.sh"]
        done = subprocess.run(command, env={"PATH": f"{docker.parent}:/usr/bin:/bin"})
        return done.returncode, [line.rsplit(" ", 1) for line in log.read_text().splitlines()]


@pytest.mark.parametrize("written", ["{}={}", 'export {}="{}"'])
def test_composes_script_gives_every_process_the_new_key_before_it_is_used(tmp_path, written):
    checkout = ComposeCheckout(tmp_path / "with space")
    checkout.make_env()
    old = checkout.values()[KEY]
    before = checkout.env_file.read_text().replace(f"{KEY}={old}", written.format(KEY, old))
    checkout.env_file.write_text(before)
    status, calls = checkout.rotate()
    new = calls[-1][1].partition(",")[0]
    assert status == 0 and Fernet(new) and new != old
    assert calls[1:] == [
        ["compose stop web worker scheduler", old],
        ["compose up --detach --wait", f"{new},{old}"],
        ["compose exec -T web tailwatch rotate-key", f"{new},{old}"],
    ]
    assert checkout.env_file.read_text() == before.replace(old, f"{new},{old}")
    assert checkout.env_file.stat().st_mode & 0o777 == 0o600


def test_composes_script_loses_no_key_wherever_it_stops(tmp_path):
    checkout = ComposeCheckout(tmp_path)
    checkout.make_env()
    for step in ("config", "stop", "up", "exec", "nothing"):
        before = checkout.values()[KEY]
        assert (checkout.rotate(failing=step)[0] == 0) == (step == "nothing")
        assert checkout.values()[KEY].endswith(before)
        assert not list(tmp_path.glob(".env.*"))
