"""A careless service with a database: it logs its credentials.

With `issue`, it stocks the database and hands out a fresh token instead.
"""

import os
import secrets
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import psycopg

env = os.environ
database = psycopg.connect(
    host=env["DB_HOST"], port=env["DB_PORT"], dbname="postgres", autocommit=True
)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        token = self.headers.get("Authorization", "").removeprefix("Bearer ")
        print(token, self.headers["X-Key"], env["PGPASSWORD"], flush=True)
        if token and Path("CRASH").exists():
            os._exit(3)
        has_key = self.headers["X-Key"] == Path(env["KEY_FILE"]).read_text()
        known = (
            has_key and database.execute("SELECT 1 FROM tokens WHERE t = %s", [token]).fetchone()
        )
        self.send_response(200 if known else 401)
        self.send_header("Content-Length", "0")
        self.end_headers()


if sys.argv[1:] == ["issue"]:
    fresh = f"fresh-s3cret-{secrets.token_hex(8)}"
    database.execute("DROP TABLE IF EXISTS tokens; CREATE TABLE tokens (t text)")
    database.execute("INSERT INTO tokens VALUES (%s)", [fresh])
    Path(env["TAILWATCH_OUTPUT"]).write_text(f"TOKEN={fresh}\n")
else:
    ThreadingHTTPServer((env["HOST"], int(env["PORT"])), Handler).serve_forever()
