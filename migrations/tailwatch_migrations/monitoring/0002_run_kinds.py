"""`reporting.runs` keeps showing the kinds that the API does."""

from django.db import migrations

VIEW = """
CREATE OR REPLACE VIEW reporting.runs AS
SELECT r.id AS run_id, p.name AS project, ({kind})::varchar(16) AS kind, r.cause, r.state,
       r.result ->> 'verdict' AS verdict, base.sha AS base_sha, head.sha AS head_sha,
       f.name AS fleet, r.vm_hours, r.cost, r.created_at, r.ended_at
FROM runs_run r
JOIN projects_project p ON p.id = r.project_id
LEFT JOIN projects_commit base ON base.id = r.base_id
LEFT JOIN projects_commit head ON head.id = r.head_id
LEFT JOIN fleets_lease l ON l.id = r.lease_id
LEFT JOIN fleets_fleet f ON f.id = l.fleet_id
"""

KIND = """CASE
    WHEN r.kind IN ('rerun', 'soak', 'service') AND r.cause = 'follow_up' THEN 'confirmation'
    WHEN r.kind IN ('first_fleet', 'soak', 'service') THEN 'measurement'
    WHEN r.kind = 'variants' THEN 'comparison'
    ELSE r.kind
END"""


class Migration(migrations.Migration):
    dependencies = [("monitoring", "0001_views"), ("runs", "0008_kinds")]

    operations = [migrations.RunSQL(VIEW.format(kind=KIND), VIEW.format(kind="r.kind"))]
