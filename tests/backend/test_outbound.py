"""The guard is tested with a stubbed resolver. The only server reached is on loopback."""

import socket

import pytest

from support.benches import this_machine
from support.web import web
from tailwatch.adapters import outbound
from tailwatch_workers.measuring.builds.certificates import certificate_on


def resolving_to(monkeypatch, *addresses):
    entries = [(0, 0, 0, "", (address, 0)) for address in addresses]
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_, **__: entries)


@pytest.mark.parametrize(
    "address",
    [
        *("127.0.0.1", "10.0.0.1", "169.254.0.1", "100.64.0.1", "0.0.0.0", "224.0.0.1"),
        *("::1", "fe80::1", "fd00::1", "::ffff:10.0.0.1", "64:ff9b::a00:1", "2002:a00:1::"),
    ],
)
def test_a_name_with_any_private_address_is_refused(monkeypatch, settings, address):
    settings.ALLOWED_NETWORKS = []
    resolving_to(monkeypatch, "1.2.3.4", address)
    with pytest.raises(outbound.ForbiddenAddressError, match="TAILWATCH_ALLOWED_NETWORKS"):
        outbound.permitted_addresses("hooks.example")


def test_public_and_allowed_addresses_pass(monkeypatch, settings):
    settings.ALLOWED_NETWORKS = ["10.1.0.0/16"]
    resolving_to(monkeypatch, "1.2.3.4", "10.1.2.3")
    assert outbound.permitted_addresses("hooks.example") == ["1.2.3.4", "10.1.2.3"]


@pytest.mark.parametrize("url", ["file:///etc/passwd", "hooks.example/x", "http://", "http://a:b/"])
def test_only_http_urls_are_taken(url):
    with pytest.raises(outbound.ForbiddenAddressError):
        outbound.parse_url(url)


def test_https_reaches_only_a_server_that_the_system_trusts(monkeypatch, settings, tmp_path):
    settings.ALLOWED_NETWORKS = ["127.0.0.0/8"]
    with this_machine(tmp_path) as issuer:
        files = certificate_on(issuer.target, issuer)
        with web(lambda *_: (200, b"ok"), (files["TLS_CERT"], files["TLS_KEY"])) as server:
            with pytest.raises(outbound.SendError, match="CERTIFICATE_VERIFY_FAILED"):
                outbound.request("GET", server.url)
            assert server.requests == []
            monkeypatch.setenv("SSL_CERT_FILE", files["TLS_CA"])
            assert outbound.request("GET", server.url).text == "ok"
