from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("fleets", "0002_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="fleet",
            name="max_extension_seconds",
            field=models.IntegerField(default=86400),
        ),
        migrations.AddField(
            model_name="lease",
            name="extendable_to",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="lease",
            name="teardown_seconds",
            field=models.IntegerField(default=0),
        ),
        migrations.AddField(
            model_name="lease",
            name="with_target",
            field=models.BooleanField(default=True),
        ),
    ]
