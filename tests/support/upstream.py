"""`tailwatch-test-server`, and the independent programs that it is checked with."""

import json
import os
import re
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager

import pytest

from tailwatch.core.resources import binary


class Upstream:
    """A running test server."""

    def __init__(self, *flags, prefix=()):
        command = [*prefix, binary("tailwatch-test-server"), *map(str, flags)]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
        self.addresses = json.loads(self.process.stdout.readline())["listening"]
        self.url = f"{'https' if '--tls' in flags else 'http'}://{self.addresses[0]}/"

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        self.process.stdout.close()

    def connect(self):
        host, port = self.addresses[0].rsplit(":", 1)
        return socket.create_connection((host, int(port)), timeout=30)

    def stop(self):
        """Returns its counts."""
        self.process.terminate()
        assert self.process.wait(timeout=30) == 0
        return json.loads(self.process.stdout.readline())


def program(name):
    path = shutil.which(name) or shutil.which(name, path="/usr/sbin")
    if path is None:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"{name} is not installed")
    return path


def h2load(*arguments, prefix=()):
    """Returns the number of requests that succeeded, and the bytes in their bodies."""
    command = [*prefix, program("h2load"), *map(str, arguments)]
    report = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout
    assert " 0 failed, 0 errored" in report, report
    return int(re.search(r"(\d+) succeeded", report)[1]), int(re.search(r"(\d+)\) data", report)[1])


def cpu_seconds(process):
    # Linux's id for another process's CPU clock, as clock_getcpuclockid(3) makes it.
    return time.clock_gettime(~process.pid << 3 | 2)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def listening(command, port):
    """Runs a server for the length of the block, which starts once it accepts connections."""
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        try:
            deadline = time.monotonic() + 30
            while True:
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                assert process.poll() is None and time.monotonic() < deadline, command
                time.sleep(0.01)
            yield process
        finally:
            process.terminate()


def nginx_command(folder, http_block):
    """One process in the foreground, which writes only in `folder`."""
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    temporary_paths = "".join(f"{kind}_temp_path {folder};" for kind in kinds)
    config = folder / "nginx.conf"
    config.write_text(
        f"daemon off; master_process off; pid {folder}/nginx.pid; events {{}}"
        f"http {{ access_log off; keepalive_requests 1000000000; {temporary_paths} {http_block} }}"
    )
    return [program("nginx"), "-e", "stderr", "-p", folder, "-c", config]
