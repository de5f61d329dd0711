"""Terraform's own table. Reading it needs no module, which may be one that cannot even start."""

import json
from uuid import UUID

from django.db import connection, transaction

from tailwatch_workers.leases.terraform import STATE_SCHEMA

_TABLE = f"{STATE_SCHEMA}.states"


def drop_if_empty(lease_id: UUID) -> bool:
    """True if the lease has no workspace now. One that is locked or lists resources is kept."""
    with transaction.atomic(), connection.cursor() as cursor:
        cursor.execute("SELECT to_regclass(%s)", [_TABLE])
        if cursor.fetchone() == (None,):
            return True
        row, name = f"FROM {_TABLE} WHERE name = %s", [str(lease_id)]
        # The lock that Terraform takes.
        cursor.execute(f"SELECT pg_try_advisory_xact_lock(id) {row}", name)
        if (locked := cursor.fetchone()) != (True,):
            return locked is None
        cursor.execute(f"SELECT data {row}", name)
        if any(json.loads(data).get("resources") != [] for (data,) in cursor.fetchall()):
            return False
        cursor.execute(f"DELETE {row}", name)
        return True


def database_env() -> dict[str, str]:
    """Django's own connection, for Terraform's driver, which cannot merely prefer TLS."""
    connection.ensure_connection()
    info, options = connection.connection.info, connection.settings_dict["OPTIONS"]
    mode = "require" if connection.connection.pgconn.ssl_in_use else "disable"
    asked = options.get("sslmode", "")
    env = {
        "PGHOST": info.host,
        "PGPORT": str(info.port),
        "PGUSER": info.user,
        "PGPASSWORD": info.password,
        "PGDATABASE": info.dbname,
        "PGSSLMODE": asked if asked.startswith("verify") else mode,
    }
    files = ("sslrootcert", "sslcert", "sslkey")
    return env | {f"PG{name.upper()}": options[name] for name in files if name in options}
