import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("findings", "0002_initial"),
        ("imports", "0001_initial"),
        ("runs", "0003_pinned_inputs"),
    ]

    operations = [
        migrations.AddField(
            model_name="finding",
            name="source",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="findings",
                to="imports.import",
            ),
        ),
        migrations.AddField(
            model_name="finding",
            name="tool",
            field=models.CharField(blank=True, max_length=32),
        ),
        migrations.AlterField(
            model_name="finding",
            name="comparison",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="runs.comparison",
            ),
        ),
    ]
