"""nginx, h2o and haproxy on loopback, each speaking HTTP/1.1 and HTTP/2, plain and over TLS."""

import datetime
import getpass
import ipaddress
import os
import shutil
import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

NGINX = """
daemon off; master_process off; pid {folder}/pid; error_log stderr;
events {{}}
http {{
    access_log {log};
    client_body_temp_path {folder}; proxy_temp_path {folder}; fastcgi_temp_path {folder};
    uwsgi_temp_path {folder}; scgi_temp_path {folder};
    keepalive_requests 100;
    server {{
        listen 127.0.0.1:{plain}; listen 127.0.0.1:{h2c} http2; listen 127.0.0.1:{tls} ssl http2;
        ssl_certificate {pem}; ssl_certificate_key {pem}; ssl_protocols TLSv1.2 TLSv1.3;
        root {folder}/www;
    }}
}}
"""
H2O = """
{user}
num-threads: 1
{access_log}
listen: {{host: 127.0.0.1, port: {plain}}}
listen: {{host: 127.0.0.1, port: {h2c}}}
listen:
  host: 127.0.0.1
  port: {tls}
  ssl: {{certificate-file: {pem}, key-file: {pem}, ocsp-update-interval: 0}}
hosts:
  default:
    paths:
      /: {{file.dir: {folder}/www}}
"""
HAPROXY = """
global
    nbthread 1
    maxconn 200
    log stdout format raw local0 info
frontend front
    mode http
    log global
    option httplog
    option dontlognull
    timeout client 30s
    bind 127.0.0.1:{plain}
    bind 127.0.0.1:{h2c} proto h2
    bind 127.0.0.1:{tls} ssl crt {pem} alpn h2,http/1.1
    http-request return status 200 content-type text/plain string 0123456789
"""
SERVERS = {
    "nginx": (NGINX, ["-e", "stderr", "-c"]),
    "h2o": (H2O, ["-c"]),
    "haproxy": (HAPROXY, ["-db", "-f"]),
}


@dataclass
class RealServer:
    ports: dict
    log: Path

    def url(self, protocol, tls=False):
        port = self.ports["tls" if tls else "h2c" if protocol == "http2" else "plain"]
        return f"{'https' if tls else 'http'}://127.0.0.1:{port}/ten"

    def logged_requests(self):
        return self.log.read_text().count("/ten HTTP/")


def find(program):
    return shutil.which(program, path=f"{os.environ['PATH']}:/usr/sbin:/sbin")


def write_certificate(path, name="localhost"):
    """Writes a self-signed certificate for `name` and 127.0.0.1, followed by its key."""
    key = ec.generate_private_key(ec.SECP256R1())
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name)])
    names = [x509.DNSName(name), x509.IPAddress(ipaddress.ip_address("127.0.0.1"))]
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
    certificate = (
        x509.CertificateBuilder(subject, subject, key.public_key(), 1, now - day, now + day)
        .add_extension(x509.SubjectAlternativeName(names), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    secret = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    path.write_bytes(certificate.public_bytes(pem) + secret)
    return path


@contextmanager
def running(name, folder, logged=True, launcher=()):
    """Serves ten bytes at /ten. Its files go in `folder`."""
    template, arguments = SERVERS[name]
    (folder / "www").mkdir()
    (folder / "www/ten").write_text("0123456789")
    log, config = folder / "access.log", folder / "config"
    ports = _free_ports(["plain", "h2c", "tls"])
    config.write_text(
        template.format(
            folder=folder,
            log=log if logged else "off",
            access_log=f"access-log: {log}" if logged else "",
            user=f"user: {getpass.getuser()}" if os.geteuid() == 0 else "",
            pem=write_certificate(folder / "server.pem"),
            **ports,
        )
    )
    command = [*launcher, find(name), *arguments, config]
    with (
        log.open("a") as output,
        (folder / "errors").open("w") as errors,
        subprocess.Popen(command, stdout=output, stderr=errors) as process,
    ):
        try:
            while not all(map(_accepts, ports.values())):
                assert process.poll() is None, (folder / "errors").read_text()
                time.sleep(0.01)
            yield RealServer(ports, log)
        finally:
            process.kill()


def _free_ports(names):
    with ExitStack() as held:
        listeners = [held.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in names]
        return {name: each.getsockname()[1] for name, each in zip(names, listeners, strict=True)}


def _accepts(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
