"""Real commands on a real PostgreSQL. tests/frozen has those on a home of `tailwatch up`."""

import errno
import io
import json
import secrets
import stat
import subprocess
import zipfile
from contextlib import contextmanager

import psycopg
import pytest
from cryptography.fernet import Fernet
from django.apps import apps
from django.contrib.auth.management import create_permissions
from django.db import connection
from django.utils import timezone

from support import services
from support.rows import make_project
from tailwatch.adapters.storage import artifact_store
from tailwatch.apps.fleets.models import Lease
from tailwatch.apps.projects.models import Project
from tailwatch.core.errors import TailwatchError
from tailwatch.ops.backups import archive, keys, tables
from tailwatch.ops.backups.archive import Archive, BackupError
from tailwatch.ops.backups.create import back_up
from tailwatch.ops.backups.drop_secrets import LOST_REPOSITORY, forget_secrets
from tailwatch.ops.backups.restore import Restoration
from tailwatch.ops.backups.schema import Schema, applied_migrations
from tailwatch_cli.commands.backup import _new_file

AWKWARD = "tab\t, line\n, \\N, \\. and é"


def url_of(database=None):
    given = connection.settings_dict
    place = f"{given['HOST']}:{given['PORT']}/{database or given['NAME']}"
    return f"postgresql://{given['USER']}:{given['PASSWORD']}@{place}"


def sql(url, query):
    with psycopg.connect(url, autocommit=True) as database:
        cursor = database.execute(query)
        return cursor.fetchall() if cursor.description else None


@contextmanager
def empty_database():
    """Its owner is no superuser, as with a cloud's PostgreSQL."""
    name, given = f"restored_{secrets.token_hex(4)}", connection.settings_dict
    sql(url_of(), f"CREATE ROLE {name} LOGIN PASSWORD '{name}'")
    sql(url_of(), f"CREATE DATABASE {name} OWNER {name}")
    try:
        yield f"postgresql://{name}:{name}@{given['HOST']}:{given['PORT']}/{name}"
    finally:
        sql(url_of(), f"DROP DATABASE {name} WITH (FORCE)")


def tailwatch(home, env, *arguments, **options):
    command = [*services.TAILWATCH, *map(str, arguments)]
    env = services.environment_for(home, env)
    done = subprocess.run(command, env=env, capture_output=True, timeout=600, **options)
    return done.returncode, done.stderr.decode(), done.stdout


def made(file=None, **options):
    file = file or io.BytesIO()
    back_up(file, **{"with_files": True, "with_key": False, "warn": print} | options)
    return Archive(file)


@pytest.fixture
def terraform_state(transactional_db):
    tables.make_terraform_table()
    tables.query("INSERT INTO terraform_state.states (name, data) VALUES ('lease', %s)", AWKWARD)
    yield
    tables.query("DROP SCHEMA terraform_state CASCADE")


def test_every_row_and_file_moves_from_a_folder_to_another_database_and_s3(
    team, terraform_state, settings, tmp_path, request
):
    for app in apps.get_app_configs():
        create_permissions(app, verbosity=0)  # Other tests do without them.
    team.commit("Slow", p50=100)
    team.settle()
    team.project.store(poll_error=AWKWARD)
    Lease.reserve(team.project.fleet, team.project.id)
    logs = artifact_store.keys_under("projects")
    artifact_store.put("projects/1/builds/outputs/abc", b"made again")
    later = f"projects/{team.project.id}/runs/90000/log/1.txt"
    artifact_store.put(later, b"of a run that began after the rows were read")
    contents = {key: artifact_store.get(key) for key in [*logs, later]}
    key, file = {"TAILWATCH_ENCRYPTION_KEY": settings.ENCRYPTION_KEY}, tmp_path / "backup.zip"
    source = key | {"DATABASE_URL": url_of(), "TAILWATCH_ARTIFACTS": str(settings.ARTIFACTS)}

    status, said, piped = tailwatch(tmp_path, source, "backup", "-")
    assert status == 0, said
    assert "Keep a copy of TAILWATCH_ENCRYPTION_KEY" in said
    assert archive.KEY not in zipfile.ZipFile(io.BytesIO(piped)).namelist()
    file.write_bytes(piped)
    assert tailwatch(tmp_path, source, "backup", file)[:2] == (
        2,
        f"Error: {file} exists already. Choose a new name.\n",
    )

    with empty_database() as url:
        target = key | {"DATABASE_URL": url} | request.getfixturevalue("s3").env
        status, said, _ = tailwatch(tmp_path, target, "restore", "-", input=piped)
        assert status == 0, said
        assert "stop the old server first" in said

        remade = {"django_migrations", "fleets_lease"}
        for table in {*connection.introspection.table_names(), "terraform_state.states"} - remade:
            query = f"SELECT to_jsonb(t) {'- $$id$$' * ('.' in table)} FROM {table} t ORDER BY 1"
            assert sql(url, query) == sql(url_of(), query), table
        rules = "SELECT conname, pg_get_constraintdef(oid) FROM pg_constraint WHERE contype = 'f'"
        assert sorted(sql(url, rules)) == sorted(sql(url_of(), rules))
        live = "SELECT released, due_at <= now() FROM fleets_lease WHERE state = 'reserved'"
        assert sql(url, live) == [(True, True)]
        next_id = "SELECT nextval(pg_get_serial_sequence('{}', 'id'))"
        assert sql(url, next_id.format("runs_run")) == [(90001,)]
        assert sql(url, next_id.format("runs_trial")) == sql(url_of(), next_id.format("runs_trial"))
        assert {
            key: artifact_store.get(key) for key in artifact_store.keys_under("projects")
        } == contents


def test_its_rows_are_of_one_moment_while_others_write(team):
    class Interrupted(io.BytesIO):
        def write(self, content):
            if not self.tell():
                sql(url_of(), "UPDATE projects_project SET name = 'renamed'")
            return super().write(content)

    backup = made(Interrupted())
    assert Project.objects.get().name == "renamed"
    assert b"\tshop\t" in b"".join(backup.chunks("database/projects_project.tsv"))


def test_nothing_is_restored_over_rows_or_other_files(transactional_db, settings, tmp_path):
    settings.ARTIFACTS = tmp_path
    artifact_store.put("log", b"as in the backup")
    backup = made()
    Restoration(backup, with_files=True)  # As after a try that failed.
    artifact_store.put("log", b"something else")
    with pytest.raises(BackupError, match="holds other files, such as log"):
        Restoration(backup, with_files=True)
    Restoration(backup, with_files=False)

    backup.manifest.migrations.append(("runs", "9999_later"))
    with pytest.raises(BackupError, match=r"runs\.9999_later, which this Tailwatch lacks"):
        Restoration(backup, with_files=False)
    backup.manifest.migrations.pop()
    make_project()
    with pytest.raises(BackupError, match=r"in use: .* never overwrites"):
        Restoration(backup, with_files=False)


def test_only_the_keys_that_secrets_are_under_are_needed(team, settings):
    first, second, unused = settings.ENCRYPTION_KEY, *(Fernet.generate_key().decode() for _ in "ab")
    settings.ENCRYPTION_KEY = f"{second},{first},{unused}"
    team.project.secrets.create(name="TOKEN", value="s3cret", scopes=[])
    checks = made().manifest.key_checks
    tried = (f"{first},{second}", first, second, "")
    assert [keys.can_decrypt(each, checks) for each in tried] == [True, False, False, False]
    settings.ENCRYPTION_KEY = unused
    with pytest.raises(BackupError, match="not the key that the stored secrets are encrypted with"):
        made()


def test_without_the_key_the_results_are_saved_and_the_rest_can_be_given_again(team, settings):
    team.api("POST", "/projects/shop/channels", kind="email", address="team@example.com")
    team.project.secrets.create(name="TOKEN", value="s3cret", scopes=[])
    team.commit("Slow", p50=100)
    team.settle()
    before = team.findings(), team.trend()

    settings.ENCRYPTION_KEY = Fernet.generate_key().decode()
    forget_secrets(Schema(applied_migrations()))

    assert (team.findings(), team.trend()) == before
    assert team.api("GET", f"/findings/{before[0][0]['id']}")["deliveries"][0]["state"] == "failed"
    assert team.api("GET", "/projects/shop")["repository"] == LOST_REPOSITORY
    warnings = []
    made(warn=warnings.append)
    assert warnings == []
    team.api("PATCH", "/projects/shop", repository=str(team.repo.path))
    team.commit("Afterwards")
    team.settle()
    assert team.pairs(state="finished").count(("Slow", "Afterwards")) == 1


def small():
    file = io.BytesIO()
    with archive.writing(file) as writer:
        rows = writer.add("database/runs_run.tsv", [b"%d\n" % each for each in range(1000)])
        manifest = archive.Manifest(
            tailwatch="0.1.0",
            created_at=timezone.now(),
            migrations=[],
            tables={"runs_run": archive.Table(**dict(rows), columns=["id"], rows=1000)},
            files={"log/1": writer.add("artifacts/log/1", [b"A line"])},
            key_checks=[Fernet(Fernet.generate_key()).encrypt(b"").decode()],
        )
        writer.finish(manifest)
    return file


def rewritten(change):
    """A backup with each member's content passed through `change`."""
    copy = io.BytesIO()
    with zipfile.ZipFile(small()) as old, zipfile.ZipFile(copy, "w") as new:
        for name in old.namelist():
            if (content := change(name, old.read(name))) is not None:
                new.writestr(name, content)
    return copy


def with_manifest(**fields):
    def change(name, content):
        return json.dumps(json.loads(content) | fields) if name == archive.MANIFEST else content

    return rewritten(change)


def flipped():
    content = bytearray(small().getvalue())
    content[500] ^= 1
    return io.BytesIO(content)


DAMAGES = {
    "not a Tailwatch backup": lambda: io.BytesIO(b"Some text"),
    "cut short": lambda: io.BytesIO(small().getvalue()[:-100]),
    "runs_run.tsv cannot be read": flipped,
    "runs_run.tsv is missing": lambda: rewritten(lambda n, c: None if "runs_run." in n else c),
    "does not match its checksum": lambda: rewritten(lambda n, c: c[1:] if "/log/" in n else c),
    "has version 2": lambda: with_manifest(version=2),
    "wrong at files": lambda: with_manifest(files={"../outside": {"size": 0, "sha256": ""}}),
}


@pytest.mark.parametrize("cause", DAMAGES)
def test_damage_is_named(cause):
    with pytest.raises(BackupError, match=cause):
        Archive(DAMAGES[cause]())


@pytest.mark.parametrize(
    ("backup", "cause"),
    [(flipped, "is damaged"), (small, "--forget-secrets restores")],
)
def test_a_damaged_backup_or_a_missing_key_leaves_no_home(tmp_path, backup, cause):
    status, said, _ = tailwatch(tmp_path / "home", {}, "restore", "-", input=backup().getvalue())
    assert (status, cause in said) == (2, True), said
    assert list(tmp_path.iterdir()) == []


def test_a_backup_is_private_and_one_that_fails_leaves_no_file(tmp_path):
    with _new_file(str(tmp_path / "whole")) as file:
        file.write(b"content")
    with pytest.raises(TailwatchError, match="No space left"), _new_file(str(tmp_path / "half")):
        raise OSError(errno.ENOSPC, "No space left on device")
    (left,) = tmp_path.iterdir()
    assert (left.name, stat.S_IMODE(left.stat().st_mode)) == ("whole", 0o600)
