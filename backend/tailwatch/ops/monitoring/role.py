"""The database role that Grafana signs in as. It can read the views of `reporting`, and no more."""

from django.db import connection, transaction
from psycopg import sql

from tailwatch.core.errors import TailwatchError

ROLE = "tailwatch_grafana"

_GRANTS = """
ALTER ROLE {role} LOGIN CONNECTION LIMIT 20 PASSWORD {verifier};
ALTER ROLE {role} SET default_transaction_read_only = on;
ALTER ROLE {role} SET statement_timeout = '30s';
GRANT CONNECT ON DATABASE {database} TO {role};
REVOKE TEMPORARY ON DATABASE {database} FROM PUBLIC;
GRANT USAGE ON SCHEMA reporting TO {role};
GRANT SELECT ON ALL TABLES IN SCHEMA reporting TO {role};
ALTER DEFAULT PRIVILEGES IN SCHEMA reporting GRANT SELECT ON TABLES TO {role};
"""
_REACHABLE_TABLES = """
SELECT c.oid::regclass::text FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE c.relkind IN ('r', 'p') AND n.nspname NOT IN ('pg_catalog', 'information_schema')
  AND (has_any_column_privilege(%(role)s, c.oid, 'SELECT, INSERT, UPDATE')
       OR has_table_privilege(%(role)s, c.oid, 'DELETE, TRUNCATE'))
ORDER BY 1
"""


@transaction.atomic
def create_or_update_role(password: str) -> None:
    """It is safe for several hosts to call this at once."""
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_advisory_xact_lock(hashtext(%s))", [ROLE])
        cursor.execute("SELECT 1 FROM pg_roles WHERE rolname = %s", [ROLE])
        create = "" if cursor.fetchone() else "CREATE ROLE {role};"
        # Hashed here, so that the server's log of statements never holds the password.
        verifier = connection.connection.pgconn.encrypt_password(
            password.encode(), ROLE.encode(), b"scram-sha-256"
        )
        statements = sql.SQL(create + _GRANTS).format(
            role=sql.Identifier(ROLE),
            database=sql.Identifier(connection.connection.info.dbname),
            verifier=verifier.decode(),
        )
        cursor.execute(statements.as_string(connection.connection))
        cursor.execute(_REACHABLE_TABLES, {"role": ROLE})
        if tables := [name for (name,) in cursor.fetchall()]:
            raise TailwatchError(
                f"{ROLE} has rights on tables that may hold secrets, such as {tables[0]}. "
                "Revoke those, from it and from PUBLIC. Nothing was changed."
            )
