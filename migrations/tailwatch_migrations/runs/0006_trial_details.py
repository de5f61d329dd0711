from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("runs", "0005_undecided_results"),
    ]

    operations = [
        migrations.AddField(
            model_name="trial",
            name="details",
            field=models.JSONField(db_default={}, default=dict),
        ),
    ]
