from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("runs", "0002_trial_readings"),
    ]

    operations = [
        migrations.AddField(
            model_name="run",
            name="artifacts",
            field=models.JSONField(default=dict),
        ),
        migrations.AddField(
            model_name="run",
            name="awaits_artifact",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="run",
            name="spec_commit",
            field=models.CharField(blank=True, max_length=64),
        ),
        migrations.AddField(
            model_name="run",
            name="spec_tree",
            field=models.CharField(blank=True, max_length=64),
        ),
    ]
