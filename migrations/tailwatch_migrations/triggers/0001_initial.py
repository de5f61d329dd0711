import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("fleets", "0001_initial"),
        ("projects", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Trigger",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("scenarios", models.JSONField(default=list)),
                ("budget_ns", models.BigIntegerField(null=True)),
                ("name", models.CharField(max_length=64)),
                (
                    "event",
                    models.CharField(
                        choices=[
                            ("push", "Push"),
                            ("tag", "Tag"),
                            ("pull_request", "Pull Request"),
                            ("schedule", "Schedule"),
                        ],
                        max_length=16,
                    ),
                ),
                ("refs", models.JSONField(default=list)),
                ("paths", models.JSONField(default=list)),
                (
                    "commits",
                    models.CharField(
                        choices=[("every", "Every"), ("newest", "Newest")],
                        default="every",
                        max_length=16,
                    ),
                ),
                ("cron", models.TextField(blank=True)),
                ("time_zone", models.TextField(default="UTC")),
                ("next_at", models.DateTimeField(null=True)),
                (
                    "fleet",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="fleets.fleet",
                    ),
                ),
                (
                    "project",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="triggers",
                        to="projects.project",
                    ),
                ),
            ],
            options={
                "ordering": ("id",),
                "constraints": [
                    models.UniqueConstraint(fields=("project", "name"), name="one_trigger")
                ],
            },
        ),
    ]
