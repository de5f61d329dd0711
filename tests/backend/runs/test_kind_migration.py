"""Runs that an earlier release stored get the kind that says what they do."""

import pytest
from django.db import connection
from django.db.migrations.executor import MigrationExecutor

from support.rows import make_project
from support.team import member
from tailwatch.apps.runs.models import Run

BEFORE = ("runs", "0007_changed_work_and_old_culprits")
PLAN = {"scenarios": {"steady": {"soak": None}}}
SOAK = {"scenarios": {"night": {"soak": 3600 * 10**9}}}


def stored_runs(project):
    """The kind that each should get, the kind that users should see, and its old columns."""
    pull = project.pull_requests.create(number=7)
    repeat = {"kind": "confirmation", "cause": "follow_up", "plan": PLAN}
    return [
        ("comparison", "comparison", {}),
        ("comparison", "comparison", {"plan": PLAN}),
        ("measurement", "measurement", {"kind": "measurement", "plan": PLAN}),
        ("soak", "measurement", {"kind": "measurement", "plan": SOAK}),
        ("soak", "confirmation", repeat | {"plan": SOAK}),
        ("service", "measurement", {"ref": ""}),
        ("service", "measurement", {"ref": "", "kind": "measurement", "plan": SOAK}),
        ("service", "confirmation", repeat | {"ref": ""}),
        ("variants", "comparison", {"between": ["a", "b"]}),
        ("first_fleet", "measurement", {"second_fleet_id": project.fleet_id}),
        ("second_fleet", "second_fleet", repeat | {"kind": "second_fleet"}),
        ("confirmation", "confirmation", repeat),
        ("bisection", "bisection", repeat | {"kind": "bisection"}),
        ("rerun", "confirmation", repeat | {"off_branch": True}),
        ("rerun", "confirmation", repeat | {"pull_request_id": pull.id}),
        ("recheck", "recheck", repeat | {"kind": "recheck"}),
        ("profile", "profile", {"kind": "recheck", "plan": PLAN}),
        # Queued retries of a profile and of a measurement.
        ("comparison", "comparison", {"kind": "recheck"}),
        ("comparison", "comparison", {"kind": "measurement"}),
    ]


@pytest.mark.django_db
def test_each_gets_its_kind_and_the_api_and_the_view_show_the_same_public_one():
    project = make_project()
    kinds, public_kinds, rows = zip(*stored_runs(project), strict=True)
    connection.cursor().execute("SET CONSTRAINTS ALL IMMEDIATE")
    old_run = MigrationExecutor(connection).migrate([BEFORE]).apps.get_model("runs", "Run")
    for columns in rows:
        old_run.objects.create(project_id=project.id, **{"cause": "manual", "ref": "a"} | columns)

    upgrade = MigrationExecutor(connection)
    upgrade.migrate(upgrade.loader.graph.leaf_nodes())

    assert tuple(Run.objects.order_by("id").values_list("kind", flat=True)) == kinds
    listed = member(project, "viewer")("GET", "/projects/shop/runs")["items"]
    assert tuple(each["kind"] for each in reversed(listed)) == public_kinds
    with connection.cursor() as cursor:
        cursor.execute("SELECT kind FROM reporting.runs ORDER BY run_id")
        assert tuple(kind for (kind,) in cursor.fetchall()) == public_kinds
