"""An nginx that writes down every part of each request, to confirm what was sent."""

import json
import subprocess
import time
from contextlib import contextmanager

from support.upstream import free_port, program

# Only a request that is proxied has its body in the log, so nginx proxies to itself.
CONFIG = """
daemon off; master_process off; pid {folder}/pid; error_log stderr;
events {{}}
http {{
    client_body_temp_path {folder}; proxy_temp_path {folder}; fastcgi_temp_path {folder};
    uwsgi_temp_path {folder}; scgi_temp_path {folder};
    client_body_buffer_size 1m;
    log_format whole escape=json '{{"time": $msec, "method": "$request_method",'
        '"path": "$request_uri", "host": "$http_host", "protocol": "$server_protocol",'
        '"tag": "$http_x_tag", "agent": "$http_user_agent", "cookie": "$http_cookie",'
        '"kind": "$content_type", "upgrade": "$http_upgrade", "body": "$request_body"}}';
    server {{
        listen 127.0.0.1:{http1}; listen 127.0.0.1:{http2} http2;
        access_log {folder}/log whole;
        location / {{ proxy_pass http://127.0.0.1:{inner}; }}
    }}
    server {{
        listen 127.0.0.1:{inner};
        access_log off;
        location / {{ return 200 ok; }}
        location /missing {{ return 404; }}
    }}
}}
"""


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)


class LoggingNginx:
    def __init__(self, log, ports):
        self.log, self.ports = log, ports

    def url(self, protocol="http1"):
        return f"http://127.0.0.1:{self.ports[protocol]}/"

    def count(self):
        return self.log.read_bytes().count(b"\n")

    def requests(self, count):
        """Waits for exactly `count`, since a request is logged after its reply."""
        wait_until(lambda: self.count() >= count)
        requests = [json.loads(line) for line in self.log.read_text().splitlines()]
        assert len(requests) == count
        return requests


@contextmanager
def logging_nginx(folder):
    folder.mkdir()
    ports = {}
    while len(set(ports.values())) < 3:
        ports = {name: free_port() for name in ["http1", "http2", "inner"]}
    (folder / "config").write_text(CONFIG.format(folder=folder, **ports))
    command = [program("nginx"), "-e", "stderr", "-c", folder / "config"]
    with subprocess.Popen(command) as process:
        try:
            # It writes this file once it is listening.
            wait_until(lambda: (folder / "pid").exists() or process.poll() is not None)
            assert process.poll() is None
            yield LoggingNginx(folder / "log", ports)
        finally:
            process.kill()
