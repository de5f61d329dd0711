from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("runs", "0004_variants_and_fleets"),
    ]

    operations = [
        migrations.AddField(
            model_name="run",
            name="head_in_doubt",
            field=models.BooleanField(db_default=False, default=False),
        ),
        migrations.AddField(
            model_name="run",
            name="off_branch",
            field=models.BooleanField(db_default=False, default=False),
        ),
    ]
