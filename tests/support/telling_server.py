"""A target that tells its own figures: `python telling_server.py PORT [ADMIN_PORT]`.

Each request makes as many queries as the file `queries` says, and times each.
"""

import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import tailwatch_perf
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, generate_latest

QUERIES = int(Path("queries").read_text())
registry = CollectorRegistry()
queries = Counter("queries", "", ["table"], registry=registry)
waits = Histogram("wait_seconds", "", registry=registry)
clients = Gauge("clients", "", registry=registry)
Gauge("pool_bytes", "", registry=registry).set(4096)
PAGES = {
    "/metrics": lambda: generate_latest(registry),
    "/perf": lambda: tailwatch_perf.as_table().encode(),
    "/ready": lambda: b"<html>",
    "/huge": lambda: b"# \n" * 3_000_000,
}


def work():
    for number in range(QUERIES):
        queries.labels("carts" if number else "users").inc()
        tailwatch_perf.record(7000, "db", "query")
    waits.observe(0.25)
    return b"ok"


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with clients.track_inprogress():
            super().handle()

    def do_GET(self):
        page = work if self.path == "/" else PAGES.get(self.path)
        body = page() if page else b""
        self.send_response(200 if page else 404)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


tailwatch_perf.record(9_000_000, "start")
tailwatch_perf.dump_at_exit()
main, *others = (ThreadingHTTPServer(("127.0.0.1", int(port)), Handler) for port in sys.argv[1:])
for server in others:
    threading.Thread(target=server.serve_forever, daemon=True).start()
main.serve_forever()
