"""The documented views. A migration that changes the type of a column here must remake its view."""

from django.db import migrations

VIEWS = """
CREATE SCHEMA reporting;

CREATE VIEW reporting.projects AS
SELECT p.name AS project, p.branch, p.public, f.name AS fleet
FROM projects_project p JOIN fleets_fleet f ON f.id = p.fleet_id;

CREATE VIEW reporting.series AS
SELECT s.id AS series_id, p.name AS project, s.scenario, s.metric, s.tool, s.pairing,
       s.machine_class, s.workload
FROM series_series s JOIN projects_project p ON p.id = s.project_id;

CREATE VIEW reporting.results AS
SELECT s.*, c.sha, r.depth, c.subject, c.committed_at,
       r.value, r.low, r.high, r.change, NULLIF(r.verdict, '') AS verdict, r.comparison_id
FROM series_point r
JOIN reporting.series s ON s.series_id = r.series_id
JOIN projects_commit c ON c.id = r.commit_id
WHERE c.on_branch;

CREATE VIEW reporting.findings AS
SELECT f.id AS finding_id, p.name AS project, f.state, c.sha, c.depth, c.subject, c.committed_at,
       m ->> 'scenario' AS scenario, m ->> 'metric' AS metric, (m ->> 'change')::float8 AS change,
       fix.sha AS fixed_by, f.created_at
FROM findings_finding f
JOIN projects_project p ON p.id = f.project_id
JOIN projects_commit c ON c.id = f.commit_id
LEFT JOIN projects_commit fix ON fix.id = f.fixed_by_id
CROSS JOIN jsonb_array_elements(f.evidence -> 'metrics') m
WHERE f.on_branch AND f.branch = '';

CREATE VIEW reporting.runs AS
SELECT r.id AS run_id, p.name AS project, r.kind, r.cause, r.state,
       r.result ->> 'verdict' AS verdict, base.sha AS base_sha, head.sha AS head_sha,
       f.name AS fleet, r.vm_hours, r.cost, r.created_at, r.ended_at
FROM runs_run r
JOIN projects_project p ON p.id = r.project_id
LEFT JOIN projects_commit base ON base.id = r.base_id
LEFT JOIN projects_commit head ON head.id = r.head_id
LEFT JOIN fleets_lease l ON l.id = r.lease_id
LEFT JOIN fleets_fleet f ON f.id = l.fleet_id;
"""


class Migration(migrations.Migration):
    dependencies = [
        ("findings", "0003_imported"),
        ("fleets", "0003_extensions"),
        ("projects", "0002_secrets_and_spec_sources"),
        ("runs", "0003_pinned_inputs"),
        ("series", "0004_imported"),
    ]

    operations = [migrations.RunSQL(VIEWS, "DROP SCHEMA reporting CASCADE")]
