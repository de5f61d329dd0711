import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models

import tailwatch.encryption


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("fleets", "0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Commit",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("sha", models.CharField(max_length=64)),
                ("depth", models.IntegerField()),
                ("on_branch", models.BooleanField()),
                ("measured", models.BooleanField(default=False)),
                ("subject", models.TextField()),
                ("author_name", models.TextField()),
                ("author_email", models.TextField()),
                ("committed_at", models.DateTimeField()),
            ],
        ),
        migrations.CreateModel(
            name="Project",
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
                ("name", models.CharField(max_length=64, unique=True)),
                ("repository", tailwatch.encryption.EncryptedTextField()),
                ("token", tailwatch.encryption.EncryptedTextField(default="")),
                ("deploy_key", tailwatch.encryption.EncryptedTextField(default="")),
                ("known_hosts", models.TextField(blank=True)),
                ("branch", models.TextField()),
                ("public", models.BooleanField(default=False)),
                ("spec", models.TextField(blank=True)),
                ("history", models.IntegerField(default=1)),
                ("poll_error", models.TextField(blank=True)),
                ("poll_failing_since", models.DateTimeField(null=True)),
                ("stall_hours", models.FloatField(default=6)),
                ("stalled_since", models.DateTimeField(null=True)),
                ("baseline_check_hours", models.FloatField(default=24)),
                ("baseline_checked_at", models.DateTimeField(null=True)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                (
                    "baseline",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="projects.commit",
                    ),
                ),
                (
                    "fleet",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, to="fleets.fleet"
                    ),
                ),
                (
                    "tip",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="projects.commit",
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.AddField(
            model_name="commit",
            name="project",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="+", to="projects.project"
            ),
        ),
        migrations.CreateModel(
            name="Ref",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.TextField()),
                ("sha", models.CharField(max_length=64)),
                (
                    "project",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="refs",
                        to="projects.project",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Membership",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "role",
                    models.CharField(
                        choices=[
                            ("viewer", "Viewer"),
                            ("maintainer", "Maintainer"),
                            ("administrator", "Administrator"),
                        ],
                        max_length=16,
                    ),
                ),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, to=settings.AUTH_USER_MODEL
                    ),
                ),
                (
                    "project",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="memberships",
                        to="projects.project",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("project", "user"), name="one_role")
                ],
            },
        ),
        migrations.AddIndex(
            model_name="commit",
            index=models.Index(fields=["project", "depth"], name="projects_co_project_1b5eb1_idx"),
        ),
        migrations.AddConstraint(
            model_name="commit",
            constraint=models.UniqueConstraint(fields=("project", "sha"), name="one_commit"),
        ),
    ]
