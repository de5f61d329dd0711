import subprocess
import sys

import psycopg

from support import services
from tailwatch.adapters.database_locks import MIGRATION_LOCK

MIGRATE = [sys.executable, "-m", "tailwatch.manage", "migrate"]


def test_of_several_at_once_one_migrates_and_all_succeed(tmp_path):
    with services.postgres() as url, psycopg.connect(url, autocommit=True) as database:
        env = services.environment_for(tmp_path, {"DATABASE_URL": url})
        # Held until all are waiting, so that they really do begin together.
        database.execute("SELECT pg_advisory_lock(%s, %s)", MIGRATION_LOCK)
        starts = [
            subprocess.Popen(MIGRATE, env=env, stdout=subprocess.PIPE, text=True) for _ in range(2)
        ]
        first_lines = [each.stdout.readline() for each in starts]
        database.execute("SELECT pg_advisory_unlock_all()")
        outputs = [each.communicate(timeout=300)[0] for each in starts]
    assert all(line.startswith("Waiting for another process") for line in first_lines)
    assert [each.returncode for each in starts] == [0, 0]
    assert sorted("No migrations to apply" in output for output in outputs) == [False, True]
