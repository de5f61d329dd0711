import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("projects", "0002_secrets_and_spec_sources"),
    ]

    operations = [
        migrations.CreateModel(
            name="Import",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("epoch", models.IntegerField(default=0)),
                ("due_at", models.DateTimeField(db_index=True, null=True)),
                ("heartbeat_at", models.DateTimeField(db_index=True, null=True)),
                ("announced_at", models.DateTimeField(null=True)),
                ("unfinished_steps", models.IntegerField(default=0)),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("queued", "Queued"),
                            ("finished", "Finished"),
                            ("failed", "Failed"),
                        ],
                        default="queued",
                        max_length=16,
                    ),
                ),
                ("filename", models.TextField()),
                ("format", models.CharField(max_length=32)),
                ("ref", models.TextField(blank=True)),
                ("threshold", models.FloatField(null=True)),
                ("silent", models.BooleanField(default=False)),
                ("pending", models.JSONField(null=True)),
                ("commits", models.IntegerField(default=0)),
                ("added", models.IntegerField(default=0)),
                ("replaced", models.IntegerField(default=0)),
                ("unchanged", models.IntegerField(default=0)),
                ("missing_commits", models.JSONField(default=list)),
                ("warnings", models.JSONField(default=list)),
                ("error", models.TextField(blank=True)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                (
                    "commit",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="projects.commit",
                    ),
                ),
                (
                    "project",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="imports",
                        to="projects.project",
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="StoredBatch",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("content", models.JSONField()),
                (
                    "commit",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="projects.commit",
                    ),
                ),
                (
                    "source",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="batches",
                        to="imports.import",
                    ),
                ),
            ],
        ),
    ]
