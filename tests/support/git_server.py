"""A git server on loopback."""

import base64
import functools
import threading
from contextlib import contextmanager
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

from support.repos import Repo


@contextmanager
def git_server(folder, login=None):
    """Serves the repositories in `folder` as plain files, and lists the logins that it is sent."""
    logins = set()

    class Handler(SimpleHTTPRequestHandler):
        def do_GET(self):
            sent = self.headers.get("Authorization", "").removeprefix("Basic ")
            logins.add(base64.b64decode(sent).decode())
            if login is None or base64.b64decode(sent).decode() == login:
                return super().do_GET()
            self.send_response(401)
            self.send_header("WWW-Authenticate", 'Basic realm="git"')
            return self.end_headers()

        def log_message(self, *_):
            pass

    for each in folder.iterdir():
        Repo(each).git("update-server-info")
    with ThreadingHTTPServer(
        ("127.0.0.1", 0), functools.partial(Handler, directory=folder)
    ) as http:
        threading.Thread(target=http.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield http.server_port, logins
        finally:
            http.shutdown()
