"""What Grafana's role can and cannot do, signed in with its password."""

import re
from pathlib import Path

import psycopg
import pytest
from django.core.management import CommandError, call_command
from django.db import connection, transaction
from psycopg.errors import InsufficientPrivilege

from support.grafana import connect_as_grafana
from support.histories import add_commits, add_comparisons, add_series
from support.rows import make_finding, make_project
from tailwatch.apps.fleets.models import Fleet, Lease
from tailwatch.apps.projects.models import Commit

pytestmark = pytest.mark.django_db(transaction=True)
PASSWORD = "it's 100% $ecret {x} \\ é"


@pytest.fixture
def provide(settings):
    def provide(password=PASSWORD):
        settings.GRAFANA_DATABASE_PASSWORD = password
        call_command("grafana_role")

    return provide


def sign_in(password=PASSWORD):
    connection.ensure_connection()
    return connect_as_grafana(connection.connection.info.dsn, password)


def views(database):
    query = """SELECT table_name, array_agg(column_name::text) FROM information_schema.columns
               WHERE table_schema = 'reporting' GROUP BY 1"""
    return dict(database.execute(query).fetchall())


def test_it_can_read_no_table_and_write_nothing(provide):
    provide()
    with sign_in() as database:
        database.execute("SET default_transaction_read_only = off")
        tables = connection.introspection.table_names()
        assert "projects_secret" in tables
        for statement in (
            *(f"TABLE {name}" for name in tables),
            "CREATE TABLE public.mine ()",
            "CREATE TABLE reporting.mine ()",
            "CREATE TEMPORARY TABLE mine ()",
            "DROP VIEW reporting.runs",
        ):
            with pytest.raises(InsufficientPrivilege):
                database.execute(statement)


def test_no_view_shows_a_secret_in_the_clear_or_encrypted(provide):
    project = make_project(repository="https://u:hush@example.com/r", token="hush", spec="hush")
    project.store(poll_error="hush")
    project.secrets.create(name="KEY", value="hush", scopes=[])
    Fleet.objects.update(variables={"password": "hush"})
    add_series(add_comparisons(project, add_commits(project, 2)), [1, 2], [None, 1])
    with transaction.atomic():
        make_finding(project)
    Commit.objects.update(author_email="hush@example.com")
    lease = Lease.reserve(Fleet.local(), project.id)
    project.runs.update(lease=lease, progress="hush", result={"error": "hush", "verdict": "failed"})
    provide()
    with sign_in() as database:
        shown = [database.execute(f"TABLE reporting.{name}").fetchall() for name in views(database)]
    assert shown
    assert all(shown)
    assert "hush" not in str(shown)
    assert "gAAAA" not in str(shown)  # How every encrypted value begins.


def test_the_manual_names_every_column(provide):
    provide()
    manual = (Path(__file__).parents[2] / "docs/operations/monitoring.md").read_text()
    rows = re.findall(r"^\| `reporting\.(\w+)` \|[^|]*\|(.*)", manual, re.MULTILINE)
    with sign_in() as database:
        real = {name: set(columns) for name, columns in views(database).items()}
    assert {name: set(re.findall(r"`(\w+)`", columns)) for name, columns in rows} == real


def test_a_new_password_replaces_the_old(provide):
    provide()
    provide("another")
    sign_in("another").close()
    with pytest.raises(psycopg.OperationalError, match="password authentication failed"):
        sign_in()
    with pytest.raises(CommandError, match="Set TAILWATCH_GRAFANA_DATABASE_PASSWORD"):
        provide("")


def test_a_role_that_was_given_more_is_refused(provide):
    provide()
    with connection.cursor() as cursor:
        cursor.execute("GRANT SELECT (value) ON projects_secret TO tailwatch_grafana")
        try:
            with pytest.raises(CommandError, match="such as projects_secret"):
                provide("another")
        finally:
            cursor.execute("REVOKE ALL ON projects_secret FROM tailwatch_grafana")
    sign_in().close()
