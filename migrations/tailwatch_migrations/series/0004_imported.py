import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("imports", "0001_initial"),
        ("runs", "0003_pinned_inputs"),
        ("series", "0003_point_base"),
    ]

    operations = [
        migrations.AddField(
            model_name="point",
            name="source",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="+",
                to="imports.import",
            ),
        ),
        migrations.AddField(
            model_name="series",
            name="threshold",
            field=models.FloatField(null=True),
        ),
        migrations.AlterField(
            model_name="point",
            name="comparison",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="+",
                to="runs.comparison",
            ),
        ),
        migrations.AlterField(
            model_name="series",
            name="metric",
            field=models.CharField(max_length=300),
        ),
    ]
