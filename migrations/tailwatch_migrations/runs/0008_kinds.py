"""Gives every run the kind that says what it does, which until now other columns had to tell."""

from django.db import migrations, models

NAME_THE_KINDS = """
SET CONSTRAINTS ALL IMMEDIATE;
UPDATE runs_run run SET kind = CASE
    WHEN kind = 'recheck' AND cause = 'manual' AND plan IS NOT NULL THEN 'profile'
    WHEN kind IN ('second_fleet', 'bisection') THEN kind
    -- Only a service's runs name no ref. The project cannot tell, as its repository is encrypted.
    WHEN ref = '' THEN 'service'
    WHEN jsonb_path_exists(plan, '$.scenarios.*.soak ? (@ != null)') THEN 'soak'
    WHEN run."between" <> '[]' THEN 'variants'
    WHEN second_fleet_id IS NOT NULL THEN 'first_fleet'
    WHEN kind = 'confirmation' AND (off_branch OR pull_request_id IS NOT NULL) THEN 'rerun'
    -- A retry kept the kind of its original until it was prepared.
    WHEN plan IS NULL AND ended_at IS NULL AND cause <> 'follow_up' THEN 'comparison'
    ELSE kind
END
"""

UNDO = """
SET CONSTRAINTS ALL IMMEDIATE;
UPDATE runs_run SET off_branch = kind = 'rerun' AND pull_request_id IS NULL, kind = CASE
    WHEN kind = 'profile' THEN 'recheck'
    WHEN kind = 'variants' THEN 'comparison'
    WHEN kind IN ('rerun', 'soak', 'service') AND cause = 'follow_up' THEN 'confirmation'
    WHEN kind IN ('first_fleet', 'soak', 'service') THEN 'measurement'
    ELSE kind
END
"""


class Migration(migrations.Migration):
    dependencies = [("runs", "0007_changed_work_and_old_culprits")]

    operations = [
        migrations.AlterField(
            model_name="run",
            name="kind",
            field=models.CharField(default="comparison", max_length=16),
        ),
        migrations.RunSQL(NAME_THE_KINDS, UNDO),
        migrations.RemoveField(model_name="run", name="off_branch"),
    ]
