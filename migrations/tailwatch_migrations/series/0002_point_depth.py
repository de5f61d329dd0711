from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("series", "0001_initial")]

    operations = [
        migrations.AddField(
            model_name="point",
            name="depth",
            field=models.IntegerField(default=0),
            preserve_default=False,
        ),
        migrations.AddIndex(
            model_name="point",
            index=models.Index(fields=["series", "depth"], name="points_in_order"),
        ),
        migrations.RunSQL(
            "UPDATE series_point SET depth = c.depth FROM projects_commit c WHERE c.id = commit_id",
            migrations.RunSQL.noop,
        ),
    ]
