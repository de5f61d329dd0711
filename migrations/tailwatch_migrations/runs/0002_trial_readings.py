from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("runs", "0001_initial")]

    operations = [
        migrations.AddField(
            model_name="trial", name="readings", field=models.JSONField(default=list)
        ),
    ]
