from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("projects", "0002_secrets_and_spec_sources"),
    ]

    operations = [
        migrations.AddField(
            model_name="project",
            name="no_verdict_since",
            field=models.DateTimeField(null=True),
        ),
    ]
