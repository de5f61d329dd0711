"""A throwaway certificate for each lease, for targets and helpers that speak TLS."""

import ipaddress
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID

from tailwatch_workers.hosts.host import Host
from tailwatch_workers.hosts.roles import Hosts

# This is longer than any lease lasts.
VALID_FOR = timedelta(days=30)

_FILES = {"TLS_CA": "ca.pem", "TLS_KEY": "key.pem", "TLS_CERT": "cert.pem"}
_PEM = serialization.Encoding.PEM
_SIGNS_CERTIFICATES = x509.KeyUsage(False, False, False, False, False, True, True, False, False)
_SERVER_AND_CLIENT = [ExtendedKeyUsageOID.SERVER_AUTH, ExtendedKeyUsageOID.CLIENT_AUTH]


def certificate_on(host: Host, hosts: Hosts) -> dict[str, str]:
    """Put the lease's certificate on a host, and return the variables that name its files."""
    folder = host.dir / "tls"
    if not host.exists(folder / _FILES["TLS_CERT"]):
        if host is hosts.target:
            contents = _issue(each.places.address for each in hosts.all)
        else:
            certificate_on(hosts.target, hosts)
            theirs = hosts.target.dir / folder.name
            contents = [hosts.target.read(theirs / name, 2**16) for name in _FILES.values()]
        for name, content in zip(_FILES.values(), contents, strict=True):
            # Anyone may read it, because servers drop privileges and this key protects nothing.
            host.write(folder / name, content, 0o644)
    return {variable: str(folder / name) for variable, name in _FILES.items()}


def _issue(addresses: Iterable[str]) -> list[bytes]:
    """The CA's certificate, a key, and that key's certificate. The CA's key is discarded."""
    authority_key, key = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))
    issuer, now = x509.Name.from_rfc4514_string("CN=Tailwatch test authority"), datetime.now(UTC)

    def sign(
        subject: x509.Name, owner: ec.EllipticCurvePrivateKey, *extensions: x509.ExtensionType
    ) -> bytes:
        start, serial = now - timedelta(days=1), x509.random_serial_number()
        public = owner.public_key()
        builder = x509.CertificateBuilder(issuer, subject, public, serial, start, now + VALID_FOR)
        builder = builder.add_extension(x509.BasicConstraints(owner is authority_key, None), True)
        for extension in (
            x509.SubjectKeyIdentifier.from_public_key(public),
            x509.AuthorityKeyIdentifier.from_issuer_public_key(authority_key.public_key()),
            *extensions,
        ):
            builder = builder.add_extension(extension, critical=False)
        return builder.sign(authority_key, hashes.SHA256()).public_bytes(_PEM)

    names = map(_name, dict.fromkeys(["localhost", "127.0.0.1", "::1", *addresses]))
    uses = (x509.SubjectAlternativeName(names), x509.ExtendedKeyUsage(_SERVER_AND_CLIENT))
    return [
        sign(issuer, authority_key, _SIGNS_CERTIFICATES),
        key.private_bytes(_PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()),
        sign(x509.Name.from_rfc4514_string("CN=localhost"), key, *uses),
    ]


def _name(address: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(address))
    except ValueError:
        return x509.DNSName(address)
