from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("projects", "0003_project_no_verdict_since"),
        ("series", "0006_commits_off_branch"),
    ]

    operations = [
        migrations.RemoveConstraint(
            model_name="series",
            name="one_series",
        ),
        migrations.AddField(
            model_name="series",
            name="method",
            field=models.SmallIntegerField(db_default=1, default=1),
        ),
        migrations.AddConstraint(
            model_name="series",
            constraint=models.UniqueConstraint(
                fields=(
                    "project",
                    "scenario",
                    "subject",
                    "parameters",
                    "tool",
                    "metric",
                    "pairing",
                    "machine_class",
                    "workload",
                    "method",
                ),
                name="one_series",
            ),
        ),
    ]
