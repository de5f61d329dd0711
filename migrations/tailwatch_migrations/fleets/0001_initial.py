import uuid

import django.db.models.deletion
from django.db import migrations, models

import tailwatch.encryption


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="Fleet",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("module", models.TextField()),
                ("files", tailwatch.encryption.EncryptedJSONField(default=dict)),
                ("variables", tailwatch.encryption.EncryptedJSONField(default=dict)),
                (
                    "tool",
                    models.CharField(
                        choices=[("terraform", "Terraform"), ("opentofu", "Opentofu")],
                        default="terraform",
                        max_length=16,
                    ),
                ),
                ("generators", models.IntegerField(default=1)),
                ("revision", models.IntegerField(default=1)),
                ("hourly_cost", models.FloatField(null=True)),
                ("name", models.CharField(max_length=64, unique=True)),
                ("max_leases", models.IntegerField(default=1)),
                ("idle_seconds", models.IntegerField(default=300)),
                ("lifetime_seconds", models.IntegerField(default=21600)),
                ("runs_forks", models.BooleanField(default=False)),
                ("monthly_vm_hours", models.FloatField(null=True)),
                ("monthly_cost", models.FloatField(null=True)),
                ("slack", tailwatch.encryption.EncryptedJSONField(default=list)),
                ("emails", tailwatch.encryption.EncryptedJSONField(default=list)),
            ],
            options={
                "abstract": False,
            },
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
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Lease",
            fields=[
                ("epoch", models.IntegerField(default=0)),
                ("due_at", models.DateTimeField(db_index=True, null=True)),
                ("heartbeat_at", models.DateTimeField(db_index=True, null=True)),
                ("announced_at", models.DateTimeField(null=True)),
                ("unfinished_steps", models.IntegerField(default=0)),
                ("module", models.TextField()),
                ("files", tailwatch.encryption.EncryptedJSONField(default=dict)),
                ("variables", tailwatch.encryption.EncryptedJSONField(default=dict)),
                (
                    "tool",
                    models.CharField(
                        choices=[("terraform", "Terraform"), ("opentofu", "Opentofu")],
                        default="terraform",
                        max_length=16,
                    ),
                ),
                ("generators", models.IntegerField(default=1)),
                ("revision", models.IntegerField(default=1)),
                ("hourly_cost", models.FloatField(null=True)),
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("slot", models.IntegerField(default=0)),
                ("private_key", tailwatch.encryption.EncryptedTextField(default="")),
                ("public_key", models.TextField(default="")),
                ("host_private_key", tailwatch.encryption.EncryptedTextField(default="")),
                ("host_public_key", models.TextField(default="")),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("reserved", "Reserved"),
                            ("applying", "Applying"),
                            ("ready", "Ready"),
                            ("failed", "Failed"),
                            ("destroyed", "Destroyed"),
                        ],
                        db_index=True,
                        default="reserved",
                        max_length=16,
                    ),
                ),
                ("idle_since", models.DateTimeField(null=True)),
                ("released", models.BooleanField(default=False)),
                ("error", models.TextField(blank=True)),
                ("outputs", models.JSONField(null=True)),
                ("machines", models.IntegerField(default=1)),
                ("log_prefix", models.TextField(blank=True)),
                ("connections", models.IntegerField(default=0)),
                ("machine_class", models.TextField(blank=True)),
                ("steal", models.FloatField(null=True)),
                ("resolution", models.FloatField(null=True)),
                ("destroy_attempts", models.IntegerField(default=0)),
                ("destroy_error", models.TextField(blank=True)),
                ("stuck", models.BooleanField(default=False)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("requested_at", models.DateTimeField(null=True)),
                ("expires_at", models.DateTimeField()),
                ("destroyed_at", models.DateTimeField(db_index=True, null=True)),
                (
                    "fleet",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="leases",
                        to="fleets.fleet",
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
    ]
