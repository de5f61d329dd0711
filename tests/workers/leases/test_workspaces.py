"""Workers that make their workspaces at once, with real Terraform and PostgreSQL."""

from types import SimpleNamespace

import pytest
from django.db import connection

from support.services import terraform_path
from tailwatch_workers.leases.terraform import command, state

# The advisory lock that Terraform holds while it makes any workspace.
CREATION_LOCK = -1


@pytest.fixture
def database(transactional_db):
    with connection.cursor() as cursor:
        yield cursor
        cursor.execute("SELECT pg_advisory_unlock_all()")
        cursor.execute(f"DROP SCHEMA IF EXISTS {command.STATE_SCHEMA} CASCADE")


def test_a_workspace_is_made_once_another_workers_is_done(database, monkeypatch):
    def apply(workspace):
        module = {"main.tf": {"text": 'output "made" { value = true }', "executable": False}}
        executable, env = str(terraform_path()), state.database_env()
        with command.terraform_for(executable, module, {}, workspace, env) as ready:
            return ready.apply()

    def let_go(seconds):
        pauses.append(seconds)
        database.execute("SELECT pg_advisory_unlock_all()")

    pauses = []
    apply("first")
    database.execute("SELECT pg_advisory_lock(%s)", [CREATION_LOCK])
    monkeypatch.setattr(command, "time", SimpleNamespace(sleep=let_go))

    assert apply("second") == {"made": True}
    assert len(pauses) == 1
