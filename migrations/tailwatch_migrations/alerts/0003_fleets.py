import django.db.models.deletion
from django.db import migrations, models

import tailwatch.encryption


class Migration(migrations.Migration):
    dependencies = [
        ("alerts", "0002_initial"),
        ("fleets", "0002_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Notice",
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
                        choices=[("slack", "Slack"), ("email", "Email")], max_length=16
                    ),
                ),
                ("address", tailwatch.encryption.EncryptedTextField()),
                (
                    "state",
                    models.CharField(
                        choices=[("pending", "Pending"), ("sent", "Sent"), ("failed", "Failed")],
                        default="pending",
                        max_length=16,
                    ),
                ),
                ("attempts", models.IntegerField(default=0)),
                ("error", models.TextField(blank=True)),
                ("sent_at", models.DateTimeField(null=True)),
                (
                    "lease",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="notices",
                        to="fleets.lease",
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
    ]
