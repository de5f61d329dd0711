import django.db.models.deletion
from django.db import migrations, models

import tailwatch.encryption


class Migration(migrations.Migration):
    dependencies = [
        ("projects", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="project",
            name="allowed_urls",
            field=models.JSONField(default=list),
        ),
        migrations.CreateModel(
            name="SpecSource",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("repository", tailwatch.encryption.EncryptedTextField()),
                ("token", tailwatch.encryption.EncryptedTextField(default="")),
                ("deploy_key", tailwatch.encryption.EncryptedTextField(default="")),
                ("known_hosts", models.TextField(blank=True)),
                ("branch", models.TextField()),
                ("folder", models.TextField(blank=True)),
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
            name="Secret",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=100)),
                ("value", tailwatch.encryption.EncryptedTextField()),
                ("scopes", models.JSONField()),
                ("updated_at", models.DateTimeField(auto_now=True)),
                (
                    "project",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="secrets",
                        to="projects.project",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("project", "name"), name="one_secret")
                ],
            },
        ),
    ]
