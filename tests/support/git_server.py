"""Git servers on loopback."""

import base64
import functools
import os
import subprocess
import threading
from contextlib import contextmanager
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from support.repos import Repo
from support.services import wait_until
from support.upstream import program
from tailwatch.apps.fleets.keys import new_key_pair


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


@contextmanager
def sshd(folder, port, public_key):
    """With a new host key each time."""
    if os.geteuid() == 0:
        Path("/run/sshd").mkdir(exist_ok=True)
    (folder / "host_key").touch(0o600)
    (folder / "host_key").write_text(new_key_pair()[0])
    (folder / "authorized").write_text(public_key)
    options = {
        **{"ListenAddress": f"127.0.0.1:{port}", "PidFile": "none", "StrictModes": "no"},
        **{"HostKey": folder / "host_key", "AuthorizedKeysFile": folder / "authorized"},
        **{"AuthenticationMethods": "publickey", "UsePAM": "yes" if os.geteuid() == 0 else "no"},
    }
    command = [program("sshd"), "-Def", os.devnull, *(f"-o{k}={v}" for k, v in options.items())]
    log = folder / "sshd.log"
    with log.open("w") as output, subprocess.Popen(command, stderr=output) as server:
        try:
            wait_until(lambda: "listening" in log.read_text())
            yield
        finally:
            server.terminate()
