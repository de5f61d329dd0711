import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    """Renames a model and a field in Python alone. The table and the column keep their names."""

    dependencies = [("fleets", "0006_keep_aws_instance_types")]

    operations = [
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.RenameModel("Station", "WorkerMachine"),
                migrations.AlterModelTable("WorkerMachine", "fleets_station"),
                migrations.RenameField("lease", "station", "worker_machine"),
                migrations.AlterField(
                    "lease",
                    "worker_machine",
                    models.ForeignKey(
                        db_column="station_id",
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="fleets.workermachine",
                    ),
                ),
            ]
        )
    ]
