"""A web server on loopback that a test scripts: a running service, a download, or a registry."""

import ssl
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        self.server.requests.append((self.path, self.headers))
        status, body, *extra = self.server.answer(self.path, self.headers)
        self.send_response(status)
        for name, value in ({"Content-Length": len(body)} | dict(*extra)).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class _Server(ThreadingHTTPServer):
    request_queue_size = 128

    def handle_error(self, *_):
        """Clients hang up whenever they like."""


@contextmanager
def web(answer, pem=None):
    """`answer` takes the path and headers, and gives a status, a body and perhaps headers."""
    server = _Server(("127.0.0.1", 0), _Handler)
    server.answer, server.requests = answer, []
    server.url = f"http{'s' if pem else ''}://127.0.0.1:{server.server_port}"
    if pem:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(*pem)
        server.socket = context.wrap_socket(server.socket, True, do_handshake_on_connect=False)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    try:
        yield server
    finally:
        server.shutdown()
        server.server_close()
