from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("alerts", "0002_initial"),
    ]

    operations = [
        migrations.AlterField(
            model_name="delivery",
            name="event",
            field=models.CharField(
                choices=[
                    ("opened", "Opened"),
                    ("confirmed", "Confirmed"),
                    ("fixed", "Fixed"),
                    ("stalled", "Stalled"),
                    ("resumed", "Resumed"),
                    ("no_verdict", "No Verdict"),
                    ("test", "Test"),
                ],
                max_length=16,
            ),
        ),
    ]
