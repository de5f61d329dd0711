import uuid

import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models

import tailwatch.encryption


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("projects", "0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Forge",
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
                    "kind",
                    models.CharField(
                        choices=[("github", "GitHub"), ("gitlab", "GitLab")], max_length=16
                    ),
                ),
                ("api_url", models.TextField()),
                ("repository", models.TextField()),
                ("web_url", models.TextField()),
                ("token", tailwatch.encryption.EncryptedTextField()),
                ("hook_secret", tailwatch.encryption.EncryptedTextField()),
                ("last_hook_at", models.DateTimeField(null=True)),
                ("listed_until", models.DateTimeField()),
                ("paused_until", models.DateTimeField(null=True)),
                ("error", models.TextField(blank=True)),
                (
                    "project",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="projects.project",
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="PullRequest",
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
                ("number", models.BigIntegerField()),
                ("title", models.TextField(blank=True)),
                ("author", models.TextField(blank=True)),
                ("url", models.TextField(blank=True)),
                ("is_open", models.BooleanField(default=True)),
                ("from_fork", models.BooleanField(default=False)),
                ("head_sha", models.CharField(blank=True, max_length=64)),
                ("source_branch", models.TextField(blank=True)),
                ("target_branch", models.TextField(blank=True)),
                ("approved_sha", models.CharField(blank=True, max_length=64)),
                (
                    "hold",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("branch", "No trigger takes pull requests into this branch."),
                            ("paths", "Not measured: no watched file changed."),
                            ("approval", "Waiting for a maintainer to approve this commit."),
                            (
                                "fleet",
                                "Not measured: it is from a fork, and the fleet does not run forks.",
                            ),
                            ("submodules", "Not measured: a fork may not change .gitmodules."),
                        ],
                        max_length=16,
                    ),
                ),
                ("first_run_id", models.BigIntegerField(null=True)),
                ("marker", models.UUIDField(default=uuid.uuid4)),
                ("comment_begun", models.BooleanField(default=False)),
                ("comment_id", models.BigIntegerField(null=True)),
                ("posted_comment", models.TextField(blank=True)),
                ("posted_status", models.TextField(blank=True)),
                ("failures", models.IntegerField(default=0)),
                ("error", models.TextField(blank=True)),
                (
                    "approved_by",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "project",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="pull_requests",
                        to="projects.project",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("project", "number"), name="one_pull")
                ],
            },
        ),
    ]
