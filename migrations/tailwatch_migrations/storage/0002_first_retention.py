from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("storage", "0001_initial")]

    # An hour leaves time to choose the settings after an upgrade, before anything is removed.
    operations = [
        migrations.RunSQL(
            "INSERT INTO storage_retention (epoch, unfinished_steps, due_at)"
            " VALUES (0, 0, now() + interval '1 hour')",
            "DELETE FROM storage_retention",
        )
    ]
