import uuid

from django.db import migrations, models

import tailwatch.encryption


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="Channel",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("slack", "Slack"),
                            ("email", "Email"),
                            ("webhook", "Webhook"),
                            ("author", "Author"),
                        ],
                        max_length=16,
                    ),
                ),
                ("address", tailwatch.encryption.EncryptedTextField()),
                ("secret", tailwatch.encryption.EncryptedTextField(default="")),
                ("scenarios", models.JSONField(default=list)),
                ("min_change", models.FloatField(default=0)),
                ("removed", models.BooleanField(default=False)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
            ],
            options={
                "ordering": ("id",),
            },
        ),
        migrations.CreateModel(
            name="Delivery",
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
                ("key", models.UUIDField(default=uuid.uuid4)),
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
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("sent_at", models.DateTimeField(null=True)),
                (
                    "event",
                    models.CharField(
                        choices=[
                            ("opened", "Opened"),
                            ("fixed", "Fixed"),
                            ("stalled", "Stalled"),
                            ("resumed", "Resumed"),
                            ("test", "Test"),
                        ],
                        max_length=16,
                    ),
                ),
                ("relapse", models.IntegerField(default=0)),
                ("detail", models.TextField(blank=True)),
                ("recipient", tailwatch.encryption.EncryptedTextField(default="")),
            ],
            options={
                "ordering": ("id",),
            },
        ),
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
                ("key", models.UUIDField(default=uuid.uuid4)),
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
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("sent_at", models.DateTimeField(null=True)),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("slack", "Slack"),
                            ("email", "Email"),
                            ("webhook", "Webhook"),
                            ("author", "Author"),
                        ],
                        max_length=16,
                    ),
                ),
                ("address", tailwatch.encryption.EncryptedTextField()),
            ],
            options={
                "abstract": False,
            },
        ),
    ]
