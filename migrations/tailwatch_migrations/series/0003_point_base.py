from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("series", "0002_point_depth")]

    operations = [
        migrations.AddField(
            model_name="point", name="base_id", field=models.BigIntegerField(null=True)
        ),
        migrations.RunSQL(
            "UPDATE series_point SET base_id = c.base_id FROM runs_comparison c"
            " WHERE c.id = comparison_id",
            migrations.RunSQL.noop,
        ),
    ]
