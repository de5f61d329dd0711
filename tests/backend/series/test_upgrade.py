"""Points that were stored in the first form of their table."""

import pytest
from django.db import connection
from django.db.migrations.executor import MigrationExecutor

from support.histories import add_commits, add_comparisons, add_series
from support.rows import make_finding, make_project
from tailwatch.apps.findings.models import Finding
from tailwatch.apps.series.lines import Line, PointRange


@pytest.mark.django_db
def test_they_keep_their_order_and_their_chain_of_pairs():
    project = make_project()
    pairs = add_comparisons(project, add_commits(project, 3))
    add_series(pairs[::-1], [70, 90, 100], [0.5, 1, None])
    connection.cursor().execute("SET CONSTRAINTS ALL IMMEDIATE")
    MigrationExecutor(connection).migrate([("series", "0001_initial")])

    upgrade = MigrationExecutor(connection)
    upgrade.migrate(upgrade.loader.graph.leaf_nodes())

    line = Line.read(project, "steady", "p50", PointRange())
    assert line.points["value"].tolist() == [100, 90, 70]
    assert line.without_drift()[0].tolist() == [100, 200, 300]


@pytest.mark.django_db
def test_a_finding_from_before_imports_stays_a_measured_one():
    finding = make_finding(make_project())
    connection.cursor().execute("SET CONSTRAINTS ALL IMMEDIATE")
    MigrationExecutor(connection).migrate([("imports", None)])

    upgrade = MigrationExecutor(connection)
    upgrade.migrate(upgrade.loader.graph.leaf_nodes())

    kept = Finding.objects.get(Finding.MEASURED)
    assert (kept.comparison, kept.summary, kept.tool) == (finding.comparison, finding.summary, "")
