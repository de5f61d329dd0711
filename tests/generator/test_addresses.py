"""Where connections go, what they call the server, and TLS."""

import ssl

import pytest

from support.generator import in_namespaces, load, send
from support.real_servers import write_certificate
from support.scripted import Http1Server, Http2Server


@pytest.fixture
def tls(tmp_path):
    """A server context that notes each handshake's server name in `names`."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(write_certificate(tmp_path / "server.pem"))
    context.names = []
    context.sni_callback = lambda _, name, __: context.names.append(name)
    return context


def fail_to_connect(url, flags=""):
    side = load(url, f"--rps 1 --duration 0.1 {flags}")
    assert (side.sent, side["benchmark.pool_connection_failure"]) == (0, 1)
    return side.problems["target_errors"]["message"]


def test_an_ipv6_literal_keeps_its_brackets():
    with Http1Server(address=("::1", 0)) as first, Http2Server(address=("::1", 0)) as second:
        send(1, f"[::1]:{first.port}")
        send(1, f"http://[::1]:{second.port}", "--h2")
    assert f"Host: [::1]:{first.port}\r\n".encode() in first.requests[0]
    assert second.requests[0][0][":authority"] == f"[::1]:{second.port}"


@pytest.mark.parametrize(
    ("name", "address"), [("six.test", "::1"), ("both.test", "::1"), ("both.test", "127.0.0.1")]
)
def test_a_name_is_reached_on_whichever_address_answers(tmp_path, name, address):
    (tmp_path / "hosts").write_text("::1 six.test both.test\n127.0.0.1 both.test\n")
    prefix = in_namespaces(["--mount"], f"mount --bind {tmp_path}/hosts /etc/hosts")
    with Http1Server(address=(address, 0)) as server:
        side = send(8, f"{name}:{server.port}", "--connections 4", prefix=prefix)
    assert (side.succeeded, side["benchmark.pool_connection_failure"]) == (8, 0)
    assert f"Host: {name}:{server.port}\r\n".encode() in server.requests[0]


@pytest.mark.parametrize(("kind", "protocol"), [(Http1Server, "http1"), (Http2Server, "http2")])
def test_unix_sockets(tmp_path, kind, protocol):
    with kind(address=str(tmp_path / "s")) as server:
        side = send(5, "http://app.test/", f"-p {protocol} --unix-socket {tmp_path}/s")
    assert side.succeeded == len(server.requests) == 5


def test_endpoints_share_the_load_evenly():
    with Http1Server() as first, Http1Server() as second:
        flags = "".join(f"--multi-target-endpoint 127.0.0.1:{s.port} " for s in (first, second))
        load(None, f"{flags} --multi-target-path /p --rps 100 --duration 0.2 --connections 20")
    assert len(first.requests) == len(second.requests) == 10
    assert second.requests[0].startswith(b"GET /p HTTP/1.1\r\nHost: 127.0.0.1:%d" % second.port)


@pytest.mark.parametrize(
    ("host", "flags", "name"),
    [
        ("127.0.0.1", "", None),
        ("localhost", "", "localhost"),
        ("127.0.0.1", "--sni given.test", "given.test"),
        ("127.0.0.1", "--request-header Host:header.test:8443", "header.test"),
    ],
)
def test_sni_is_sent_for_names_and_not_for_addresses(tls, host, flags, name):
    with Http1Server(tls=tls) as server:
        side = send(2, f"https://{host}:{server.port}/", flags)
    assert (side.succeeded, tls.names) == (2, [name])
    assert side.samples("connect") == side.samples("handshake") == side["ssl.handshake"] == 1


@pytest.mark.parametrize("version", ["1.2", "1.3"])
def test_the_tls_version_is_forced(tls, version):
    def answer(connection, _):
        seen.append(connection.version())
        connection.sendall(b"HTTP/1.1 200 OK\r\n\r\n" + bytes(300_000))

    seen = []
    with Http1Server(answer, close=True, tls=tls) as server:
        side = send(2, server.url, f"--tls-version {version} --request-body-size 3000000")
    assert (side.succeeded, seen) == (2, [f"TLSv{version}"] * 2)


def test_http2_must_be_agreed_in_alpn(tls):
    with Http2Server(tls=tls) as server:
        assert "ALPN" in fail_to_connect(server.url, "--h2")
        tls.set_alpn_protocols(["h2"])
        assert send(3, server.url, "--h2").succeeded == 3
    assert server.requests[0][0][":scheme"] == "https"


def test_certificates_are_verified_only_against_a_given_ca(tls, tmp_path):
    other = write_certificate(tmp_path / "other.pem", "other.test")
    trusted = f"--tls-ca {tmp_path}/server.pem"
    with Http1Server(tls=tls) as server:
        assert send(1, server.url, trusted).succeeded == 1
        assert "invalid peer certificate" in fail_to_connect(server.url, f"--tls-ca {other}")
        assert "not valid for name" in fail_to_connect(server.url, f"{trusted} --sni wrong.test")


def test_a_client_certificate_is_presented(tls, tmp_path):
    client = write_certificate(tmp_path / "client.pem", "client.test")
    tls.verify_mode = ssl.CERT_REQUIRED
    tls.load_verify_locations(client)
    with Http1Server(tls=tls) as server:
        assert send(1, server.url, f"--tls-cert {client} --tls-key {client}").succeeded == 1
        fail_to_connect(server.url, "--tls-version 1.2")


def test_a_handshake_that_stalls_times_out():
    class Silent(Http1Server):
        def serve(self, _):
            self.stopped.wait()

    with Silent() as server:
        side = load(f"https://127.0.0.1:{server.port}", "--rps 1 --duration 1 --timeout 200ms")
    assert (side.unsent, side["upstream_cx_connect_timeout"]) == (1, 1)
