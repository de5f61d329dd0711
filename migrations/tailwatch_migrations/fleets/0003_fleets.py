import django.db.models.deletion
from django.db import migrations, models

import tailwatch.encryption


class Migration(migrations.Migration):
    dependencies = [
        ("fleets", "0002_initial"),
        ("projects", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="fleet",
            name="emails",
            field=tailwatch.encryption.EncryptedJSONField(default=list),
        ),
        migrations.AddField(
            model_name="fleet",
            name="files",
            field=tailwatch.encryption.EncryptedJSONField(default=dict),
        ),
        migrations.AddField(
            model_name="fleet",
            name="generators",
            field=models.IntegerField(default=1),
        ),
        migrations.AddField(
            model_name="fleet",
            name="hourly_cost",
            field=models.FloatField(null=True),
        ),
        migrations.AddField(
            model_name="fleet",
            name="idle_seconds",
            field=models.IntegerField(default=300),
        ),
        migrations.AddField(
            model_name="fleet",
            name="lifetime_seconds",
            field=models.IntegerField(default=21600),
        ),
        migrations.AddField(
            model_name="fleet",
            name="monthly_cost",
            field=models.FloatField(null=True),
        ),
        migrations.AddField(
            model_name="fleet",
            name="monthly_vm_hours",
            field=models.FloatField(null=True),
        ),
        migrations.AddField(
            model_name="fleet",
            name="revision",
            field=models.IntegerField(default=1),
        ),
        migrations.AddField(
            model_name="fleet",
            name="slack",
            field=tailwatch.encryption.EncryptedJSONField(default=list),
        ),
        migrations.AddField(
            model_name="fleet",
            name="tool",
            field=models.CharField(
                choices=[("terraform", "Terraform"), ("opentofu", "Opentofu")],
                default="terraform",
                max_length=16,
            ),
        ),
        migrations.AddField(
            model_name="lease",
            name="destroy_attempts",
            field=models.IntegerField(default=0),
        ),
        migrations.AddField(
            model_name="lease",
            name="destroy_error",
            field=models.TextField(blank=True),
        ),
        migrations.AddField(
            model_name="lease",
            name="files",
            field=tailwatch.encryption.EncryptedJSONField(default=dict),
        ),
        migrations.AddField(
            model_name="lease",
            name="generators",
            field=models.IntegerField(default=1),
        ),
        migrations.AddField(
            model_name="lease",
            name="host_private_key",
            field=tailwatch.encryption.EncryptedTextField(default=""),
        ),
        migrations.AddField(
            model_name="lease",
            name="host_public_key",
            field=models.TextField(default=""),
        ),
        migrations.AddField(
            model_name="lease",
            name="hourly_cost",
            field=models.FloatField(null=True),
        ),
        migrations.AddField(
            model_name="lease",
            name="idle_since",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="lease",
            name="log_prefix",
            field=models.TextField(blank=True),
        ),
        migrations.AddField(
            model_name="lease",
            name="machines",
            field=models.IntegerField(default=1),
        ),
        migrations.AddField(
            model_name="lease",
            name="private_key",
            field=tailwatch.encryption.EncryptedTextField(default=""),
        ),
        migrations.AddField(
            model_name="lease",
            name="public_key",
            field=models.TextField(default=""),
        ),
        migrations.AddField(
            model_name="lease",
            name="requested_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="lease",
            name="revision",
            field=models.IntegerField(default=1),
        ),
        migrations.AddField(
            model_name="lease",
            name="slot",
            field=models.IntegerField(default=0),
        ),
        migrations.AddField(
            model_name="lease",
            name="stuck",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="lease",
            name="tool",
            field=models.CharField(
                choices=[("terraform", "Terraform"), ("opentofu", "Opentofu")],
                default="terraform",
                max_length=16,
            ),
        ),
        migrations.RemoveField(model_name="fleet", name="variables"),
        migrations.AddField(
            model_name="fleet",
            name="variables",
            field=tailwatch.encryption.EncryptedJSONField(default=dict),
        ),
        migrations.AlterField(
            model_name="lease",
            name="destroyed_at",
            field=models.DateTimeField(db_index=True, null=True),
        ),
        migrations.AlterField(
            model_name="lease",
            name="project",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="projects.project",
            ),
        ),
        migrations.RemoveField(model_name="lease", name="variables"),
        migrations.AddField(
            model_name="lease",
            name="variables",
            field=tailwatch.encryption.EncryptedJSONField(default=dict),
        ),
        migrations.CreateModel(
            name="FleetCheck",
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
                            ("provisioning", "Provisioning"),
                            ("measuring", "Measuring"),
                            ("destroying", "Destroying"),
                            ("finished", "Finished"),
                            ("failed", "Failed"),
                        ],
                        db_index=True,
                        default="queued",
                        max_length=16,
                    ),
                ),
                ("progress", models.TextField(blank=True)),
                ("report", models.JSONField(null=True)),
                ("error", models.TextField(blank=True)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                (
                    "fleet",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="checks",
                        to="fleets.fleet",
                    ),
                ),
                (
                    "lease",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="checks",
                        to="fleets.lease",
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
    ]
