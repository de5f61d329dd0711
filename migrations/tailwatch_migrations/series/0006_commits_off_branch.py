from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("series", "0005_points_of_a_line")]

    # Every read of a line leaves these few out, and would otherwise look at all commits for them.
    operations = [
        migrations.RunSQL(
            "CREATE INDEX commits_off_branch ON projects_commit (project_id, id) WHERE NOT on_branch",
            "DROP INDEX commits_off_branch",
        ),
    ]
