"""Terraform's own table. Reading it needs no module, which may be one that cannot even start."""

import json
from typing import Any
from uuid import UUID

from django.db import connection, transaction

from tailwatch_workers.leases.terraform.command import STATE_SCHEMA

_TABLE = f"{STATE_SCHEMA}.states"


def drop_if_empty(lease_id: UUID) -> bool:
    """True if the lease has no workspace now. One that is locked or lists resources is kept."""
    with transaction.atomic():
        return is_unlocked(lease_id) and not _read(lease_id).get("resources") and drop(lease_id)


def drop(lease_id: UUID) -> bool:
    """True if the lease has no workspace now. One that is locked is kept."""
    with transaction.atomic():
        if not is_unlocked(lease_id):
            return False
        _query(f"DELETE FROM {_TABLE} WHERE name = %s RETURNING id", lease_id)
        return True


def is_unlocked(lease_id: UUID) -> bool:
    """Whether no Terraform is at work on it. In a transaction, none can start until that ends."""
    # The lock that Terraform takes.
    query = f"SELECT pg_try_advisory_xact_lock(id) FROM {_TABLE} WHERE name = %s"
    return all(_query(query, lease_id))


def output(lease_id: UUID, name: str) -> Any:
    """A failed apply still records the outputs that do not depend on what failed."""
    return _read(lease_id).get("outputs", {}).get(name, {}).get("value")


def resource_ids(lease_id: UUID, resource_type: str) -> list[str]:
    return [
        instance["attributes"]["id"]
        for resource in _read(lease_id).get("resources", [])
        if resource["type"] == resource_type
        for instance in resource["instances"]
    ]


def _read(lease_id: UUID) -> dict[str, Any]:
    rows = _query(f"SELECT data FROM {_TABLE} WHERE name = %s", lease_id)
    return dict(json.loads(rows[0])) if rows else {}


def _query(query: str, lease_id: UUID) -> list[Any]:
    """The first column of each row. There is no table until Terraform has first run."""
    with connection.cursor() as cursor:
        cursor.execute("SELECT to_regclass(%s)", [_TABLE])
        if cursor.fetchone() == (None,):
            return []
        cursor.execute(query, [str(lease_id)])
        return [row[0] for row in cursor.fetchall()]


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
