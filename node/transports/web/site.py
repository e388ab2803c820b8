"""How the HTTP server shows itself: its names and its certificate. Only loopback goes without TLS."""

import ssl
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID

from xm.captp import Address
from xm.errors import InvalidInput
from xm.node.core.core import Core
from xm.node.core.network.addresses import (
    as_ip,
    is_loopback,
    parse_address,
    public_host,
)

CERTIFICATE_FILE = "http-certificate.pem"

# The longest that Apple's systems accept.
_LIFETIME = timedelta(days=825)
_RENEW_BEFORE = timedelta(days=30)


@dataclass(frozen=True)
class Site:
    address: Address
    name: str
    names: frozenset[str] = frozenset()
    tls: ssl.SSLContext | None = None
    # What clients must be told to trust, if the node made the certificate itself.
    certificate_file: Path | None = None

    @property
    def scheme(self) -> str:
        return "https" if self.tls else "http"

    @property
    def url(self) -> str:
        return f"{self.scheme}://{Address(self.name, self.address.port)}"

    def on_port(self, port: int) -> "Site":
        return replace(self, address=Address(self.address.host, port))

    def answers_to(self, host_header: str) -> bool:
        """A web page can point a name of its own at this address. The port may differ behind a tunnel."""
        try:
            host = parse_address(host_header, 0).host.lower()
        except InvalidInput:
            return False
        if is_loopback(host) or (self.tls and as_ip(host)):
            return True
        return not self.names.isdisjoint((host, f"*.{host.partition('.')[2]}"))


def plan_site(core: Core, address: Address, pem: str | None) -> Site:
    name = address.host.lower()
    if pem is None and is_loopback(name):
        return Site(address, name)
    if (ip := as_ip(name)) and ip.is_unspecified:
        name = public_host(core.registry.setting("advertise")).lower()
    file = None if pem else core.home / CERTIFICATE_FILE
    pem = pem or _own_pem(core, name)
    tls, certificate = _context(core, pem), x509.load_pem_x509_certificate(pem.encode())
    if file:
        file.write_bytes(certificate.public_bytes(serialization.Encoding.PEM))
    return Site(address, name, _names_in(certificate) | {name}, tls, file)


def _context(core: Core, pem: str) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    # The ssl module takes its key only from a file.
    file = core.scratch / "http.pem"
    file.write_text(pem, encoding="utf-8")
    try:
        # Without a password, OpenSSL would ask the terminal for one.
        context.load_cert_chain(file, password="")
    except ssl.SSLError as error:
        raise InvalidInput(
            "the key does not belong to the certificate"
            if error.reason in ("KEY_VALUES_MISMATCH", "NO_CERTIFICATE_ASSIGNED")
            else "--http-cert and --http-key take a certificate and its private key as PEM, with no password"
        ) from None
    finally:
        file.unlink()
    return context


def _names_in(certificate: x509.Certificate) -> frozenset[str]:
    return frozenset(
        str(name.value).lower()
        for extension in certificate.extensions
        if isinstance(extension.value, x509.SubjectAlternativeName)
        for name in extension.value
    )


def _own_pem(core: Core, name: str) -> str:
    """Clients pin it, so it is kept for as long as it will do."""
    pem: str | None = core.registry.setting("http_own_pem")
    if pem:
        kept = x509.load_pem_x509_certificate(pem.encode())
        lasts = kept.not_valid_after_utc > datetime.now(UTC) + _RENEW_BEFORE
        if lasts and str(as_ip(name) or name) in _names_in(kept):
            return pem
    pem = self_signed_pem(name, "localhost", "127.0.0.1", "::1")
    core.registry.set("http_own_pem", pem)
    return pem


def self_signed_pem(*names: str) -> str:
    # Not the node's own key: browsers refuse Ed25519 certificates.
    key = ec.generate_private_key(ec.SECP256R1())
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "xm node")])
    start = datetime.now(UTC) - timedelta(days=1)
    alternatives = [x509.IPAddress(ip) if (ip := as_ip(name)) else x509.DNSName(name) for name in names]
    certificate = (
        x509.CertificateBuilder(
            subject, subject, key.public_key(), x509.random_serial_number(), start, start + _LIFETIME
        )
        .add_extension(x509.SubjectAlternativeName(alternatives), critical=False)
        .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    secret = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return (certificate.public_bytes(pem) + secret).decode()
