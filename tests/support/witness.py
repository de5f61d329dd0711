"""haproxy on loopback, saying what it saw of each connection."""

import socket
import subprocess
import time
from contextlib import contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path
from typing import NamedTuple

from support.real_servers import write_certificate
from support.upstream import free_port, program

CONFIG = """
global
    nbthread 1
    maxconn {most}
    # It would insist on a second descriptor for each connection, for a backend that it lacks.
    no strict-limits
    {tuning}
    log stdout format raw local0 info
defaults
    mode http
    timeout client {patience}
frontend front
    {log}
    bind 127.0.0.1:{plain}
    bind 127.0.0.1:{tls} ssl crt {pem} {options}
    http-request return status 200
frontend census
    bind 127.0.0.1:{census}
    http-request return status 200 content-type text/plain lf-string "%[fe_conn(front)]"
"""
LOGGING = 'log global\n    log-format "seen %ci %sslv %sslc %[ssl_fc_is_resumed]"'


class Seen(NamedTuple):
    source: str
    version: str
    cipher: str
    resumed: str


def eventually(condition):
    deadline = time.monotonic() + 30
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return value


@contextmanager
def closed_port():
    """An address that refuses connections, and that nothing else can take meanwhile."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{held.getsockname()[1]}"


@dataclass
class Witness:
    plain: str
    tls: str
    census_port: int
    log: Path

    def open_connections(self):
        """None until it listens."""
        connection = HTTPConnection("127.0.0.1", self.census_port, timeout=30)
        try:
            connection.request("GET", "/")
            return int(connection.getresponse().read())
        except ConnectionRefusedError:
            return None
        finally:
            connection.close()

    def seen(self):
        """An entry for each request, and for each connection that was set up and carried none."""
        eventually(lambda: self.open_connections() == 0)
        lines = [line.split() for line in self.log.read_text().splitlines()]
        return [Seen(*line[1:]) for line in lines if line[0] == "seen"]


@contextmanager
def witness(folder, options="", patience="60s", tuning="", most=2500, logged=True, launcher=()):
    """`options` go on the TLS listener. It closes a connection that is silent for `patience`."""
    ports = set()
    while len(ports) < 3:
        ports.add(free_port())
    plain, tls, census = ports
    pem, config, log = write_certificate(folder / "server.pem"), folder / "config", folder / "log"
    listeners = {"plain": plain, "tls": tls, "census": census}
    limits = {"patience": patience, "tuning": tuning, "most": most}
    logging = LOGGING if logged else ""
    config.write_text(CONFIG.format(pem=pem, options=options, log=logging, **limits, **listeners))
    server = Witness(f"http://127.0.0.1:{plain}/", f"https://127.0.0.1:{tls}/", census, log)
    with (
        log.open("w") as output,
        subprocess.Popen(
            [*launcher, program("haproxy"), "-db", "-f", config], stdout=output
        ) as process,
    ):
        try:
            eventually(lambda: process.poll() is not None or server.open_connections() == 0)
            assert process.poll() is None
            yield server
        finally:
            process.kill()
