"""The test server as independent clients see it."""

import subprocess
import time

import psutil
import pytest

from support.upstream import Upstream, free_port, h2load, listening, nginx_command, program
from tailwatch.core.resources import binary

# The server's flags, curl's flags, and the version that curl must then report.
PROTOCOLS = {
    "http1": ([], ["--http1.1"], "HTTP/1.1"),
    "h2c": ([], ["--http2-prior-knowledge"], "HTTP/2"),
    "http1-tls1.2": (["--tls"], ["-k", "--http1.1", "--tls-max", "1.2"], "HTTP/1.1"),
    "h2-tls1.3": (["--tls"], ["-k", "--http2", "--tlsv1.3"], "HTTP/2"),
}
each_protocol = pytest.mark.parametrize(
    ("server_flags", "curl_flags", "version"), PROTOCOLS.values(), ids=PROTOCOLS
)


def curl(*arguments):
    """Returns the lines of the response's head, and its body."""
    command = [program("curl"), "-q", "-sSig", "--noproxy", "*", "-m", "60", *arguments]
    output = subprocess.run(command, capture_output=True, check=True).stdout
    head, _, body = output.rpartition(b"\r\n\r\n")
    return head.decode().split("\r\n"), body


def headers(*lines):
    return [part for line in lines for part in ("-H", line)]


@each_protocol
def test_flags_shape_the_response_and_a_request_overrides_them(server_flags, curl_flags, version):
    long = "x-long: " + "v" * 20_000
    flags = ["--status", 418, "--body-size", 3, "--header", "A: 1", "--header", long]
    with Upstream(*server_flags, *flags) as server:
        head, body = curl(*curl_flags, server.url)
        assert head[0].startswith(f"{version} 418")
        assert {"a: 1", long} <= set(head)
        assert body == b"aaa"

        overrides = ["X-Test-Status: 201", "x-test-body-size: 5000000", "x-test-header: a: 2"]
        head, body = curl(*curl_flags, *headers(*overrides), server.url)
        assert head[0].startswith(f"{version} 201")
        assert "a: 2" in head and "a: 1" not in head
        assert body == b"a" * 5_000_000

        head, body = curl(*curl_flags, "--head", server.url)
        assert "content-length: 3" in head and body == b""
        assert curl(*curl_flags, *headers("x-test-status: 204"), server.url)[1] == b""

        head, body = curl(*curl_flags, *headers("x-test-delay: soon"), server.url)
        assert head[0].startswith(f"{version} 400")
        assert body.startswith(b"x-test-delay: expected a duration")


@each_protocol
@pytest.mark.parametrize("framing", [[], headers("Transfer-Encoding: chunked")])
def test_an_upload_larger_than_any_window_is_read(
    server_flags, curl_flags, version, framing, tmp_path
):
    upload = tmp_path / "upload"
    upload.write_bytes(bytes(40_000_000))
    with Upstream(*server_flags) as server:
        head, body = curl(*curl_flags, *framing, "--data-binary", f"@{upload}", server.url)
        assert (head[0] == "HTTP/1.1 100 Continue") == (version == "HTTP/1.1")
        assert body == b"a" * 10
        assert server.stop()["request_body_bytes"] == 40_000_000


@pytest.mark.parametrize("tls", [[], ["--tls"]])
def test_its_counts_equal_h2loads(tls):
    with Upstream(*tls, "--workers", 3, "--body-size", 100) as server:
        assert h2load("--h1", "-n", 3000, "-c", 7, "-m", 8, server.url) == (3000, 300_000)
        assert h2load("-n", 5000, "-c", 5, "-m", 100, server.url) == (5000, 500_000)
        assert server.stop() == {
            "requests": 8000,
            "http1_requests": 3000,
            "http2_requests": 5000,
            "request_body_bytes": 0,
            "connections": 12,
        }


@pytest.mark.parametrize(
    "client", [["-w", 10, "-W", 16], ["-w", 20, "-W", 16], ["--header-table-size", 0]]
)
def test_small_windows_and_tables_are_obeyed(client):
    with Upstream("--body-size", 200_000) as server:
        assert h2load("-n", 40, "-m", 10, *client, server.url) == (40, 8_000_000)


def test_it_serves_as_the_upstream_of_nginx(tmp_path):
    port = free_port()
    with Upstream("--listen", f"unix:{tmp_path}/socket", "--delay", "150us") as server:
        proxy = f"""
            upstream behind {{ server {server.addresses[0]}; keepalive 8; }}
            server {{
                listen 127.0.0.1:{port};
                location /old {{ proxy_pass http://behind; }}
                location / {{
                    proxy_pass http://behind; proxy_http_version 1.1;
                    proxy_set_header Connection "";
                }}
            }}"""
        with listening(nginx_command(tmp_path, proxy), port):
            for path in ("/", "/old"):
                url = f"http://127.0.0.1:{port}{path}"
                assert h2load("--h1", "-n", 400, "-c", 4, url) == (400, 4000)
        counts = server.stop()
    assert counts["requests"] == 800
    assert 400 <= counts["connections"] < 420, "one for each HTTP/1.0 request, and few more"
    assert not (tmp_path / "socket").exists()


def test_it_listens_on_several_addresses_and_takes_over_an_abandoned_socket(tmp_path):
    unix = f"unix:{tmp_path}/socket"
    with Upstream("--listen", unix):
        assert "in use" in refusal("--listen", unix)
    with Upstream("--listen", "127.0.0.1:0", "--listen", unix) as server:
        assert curl(server.url)[1] == b"a" * 10
        assert curl("--unix-socket", tmp_path / "socket", "http://localhost/")[1] == b"a" * 10


def test_it_listens_on_ipv6():
    if not any(it.address == "::1" for it in psutil.net_if_addrs()["lo"]):
        pytest.skip("loopback has no IPv6 address")
    with Upstream("--listen", "[::1]:0") as server:
        assert curl(server.url)[1] == b"a" * 10


def test_a_delay_holds_up_no_other_request_and_uses_no_cpu():
    with Upstream("--delay", "10m") as server, server.connect() as held:
        held.sendall(b"GET / HTTP/1.1\r\n\r\n")
        start = time.monotonic()
        assert curl(*headers("x-test-delay: 1s"), server.url)[1] == b"a" * 10
        assert time.monotonic() - start >= 1
        assert sum(psutil.Process(server.process.pid).cpu_times()[:2]) < 0.2
        held.setblocking(False)
        with pytest.raises(BlockingIOError):
            held.recv(1)


def test_a_client_that_has_finished_sending_still_gets_every_response():
    with Upstream("--delay", "20ms") as server, server.connect() as client:
        client.sendall(b"GET / HTTP/1.1\r\n\r\n" * 3000)
        client.shutdown(1)
        assert client.makefile("rb").read().count(b"200 OK") == 3000


def test_a_client_that_never_reads_costs_little_memory():
    with Upstream("--body-size", 1 << 40) as server, server.connect() as client:
        client.settimeout(0.5)
        with pytest.raises(TimeoutError):
            client.sendall(b"GET / HTTP/1.1\r\n\r\n" * 5_000_000)
        assert curl(*headers("x-test-body-size: 1"), server.url)[1] == b"a"
        assert psutil.Process(server.process.pid).memory_info().rss < 20e6


def test_endless_headers_are_refused():
    with Upstream() as server, server.connect() as client:
        client.sendall(b"GET / HTTP/1.1\r\nlong: " + b"v" * 500_000)
        assert client.makefile("rb").read().startswith(b"HTTP/1.1 431")


def test_it_recovers_from_running_out_of_descriptors():
    with Upstream(prefix=["sh", "-c", 'ulimit -n 20; exec "$@"', "sh"]) as server:
        clients = [server.connect() for _ in range(40)]
        for client in clients:
            with client:
                client.sendall(b"GET / HTTP/1.0\r\n\r\n")
                assert client.makefile("rb").read().endswith(b"close\r\n\r\naaaaaaaaaa")


def certificate(folder, name):
    cert, key = folder / f"{name}.pem", folder / f"{name}.key"
    request = (
        "req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -addext "
        "subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE"
    )
    command = [program("openssl"), *request.split(), "-subj", f"/CN={name}"]
    subprocess.run([*command, "-out", cert, "-keyout", key], capture_output=True, check=True)
    return ["--cert", cert, "--key", key]


def test_given_certificates_are_served_and_demanded(tmp_path):
    own, client, stranger = (certificate(tmp_path, it) for it in ("own", "client", "stranger"))
    with Upstream("--tls", *own, "--client-ca", client[1]) as server:
        for identity in ([], stranger):
            with pytest.raises(subprocess.CalledProcessError):
                curl("--cacert", own[1], *identity, server.url)
        assert curl("--cacert", own[1], *client, server.url)[1] == b"a" * 10
        assert server.stop()["requests"] == 1
    assert "cannot use --cert with --key" in refusal("--tls", *own[:2], *client[2:])
    assert "holds no private key" in refusal("--tls", *own[:3], own[1])


def refusal(*flags):
    command = [binary("tailwatch-test-server"), *flags]
    result = subprocess.run(command, capture_output=True, text=True, timeout=30, check=False)
    assert (result.returncode, result.stdout) == (2, "")
    return result.stderr


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--listen", "8080"], "127.0.0.1:8080"),
        (["--status", "100"], "200 to 599"),
        (["--delay", "5"], "150us"),
        (["--header", "a: b\r\nc: d"], "control characters"),
        (["--header", "Content-Length: 1"], "cannot be set"),
        (["--header", "a: " + "b" * 70_000], "limited to 65536"),
        (["--tls", "--cert", "absent.pem", "--key", "absent.key"], "absent.pem: No such file"),
    ],
)
def test_a_bad_flag_is_refused_with_its_cause(flags, cause):
    assert cause in refusal(*flags)
