import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("fleets", "0003_fleets"),
        ("runs", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="comparison",
            name="lease",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="comparisons",
                to="fleets.lease",
            ),
        ),
        migrations.AddField(
            model_name="run",
            name="cost",
            field=models.FloatField(null=True),
        ),
        migrations.AddField(
            model_name="run",
            name="leased_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="run",
            name="lost_leases",
            field=models.IntegerField(default=0),
        ),
        migrations.AddField(
            model_name="run",
            name="vm_hours",
            field=models.FloatField(default=0),
        ),
        migrations.AlterField(
            model_name="run",
            name="state",
            field=models.CharField(
                choices=[
                    ("queued", "Queued"),
                    ("preparing", "Preparing"),
                    ("provisioning", "Provisioning"),
                    ("measuring", "Measuring"),
                    ("finished", "Finished"),
                    ("failed", "Failed"),
                    ("cancelled", "Cancelled"),
                ],
                db_index=True,
                default="queued",
                max_length=16,
            ),
        ),
    ]
