"""Ed25519 keys, and the node id that spells a public key. Each key has exactly one node id."""

import base64
import re
from datetime import UTC, datetime

from cryptography import x509
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

KEY_BYTES = 32
SIGNATURE_BYTES = 64

# The last character carries one bit, so only two letters can stand there.
_NODE_ID = re.compile(r"[a-z2-7]{51}[aq]")


def node_id_of(public_key: bytes) -> str:
    if len(public_key) != KEY_BYTES:
        raise ValueError("a public key has 32 bytes")
    return base64.b32encode(public_key).decode().rstrip("=").lower()


def public_key_of(node_id: str) -> bytes:
    if not _NODE_ID.fullmatch(node_id):
        raise ValueError("malformed node id")
    return base64.b32decode(node_id.upper() + "====")


def verify(public_key: bytes, signature: bytes, data: bytes) -> bool:
    try:
        Ed25519PublicKey.from_public_bytes(public_key).verify(signature, data)
    except (InvalidSignature, ValueError):
        return False
    return True


def certified_key(der: bytes) -> bytes | None:
    """The Ed25519 key in a certificate, if it has one. Nothing else in a certificate counts."""
    try:
        key = x509.load_der_x509_certificate(der).public_key()
    except (ValueError, UnsupportedAlgorithm, x509.InvalidVersion):
        return None
    return key.public_bytes_raw() if isinstance(key, Ed25519PublicKey) else None


class Identity:
    def __init__(self, private_key: Ed25519PrivateKey) -> None:
        self._private_key = private_key
        self.public_key: bytes = private_key.public_key().public_bytes_raw()
        self.node_id = node_id_of(self.public_key)

    @classmethod
    def generate(cls) -> "Identity":
        return cls(Ed25519PrivateKey.generate())

    @classmethod
    def from_pem(cls, pem: bytes) -> "Identity":
        """Raises ValueError unless `pem` holds an unencrypted Ed25519 private key."""
        try:
            key = serialization.load_pem_private_key(pem, password=None)
        except (ValueError, TypeError, UnsupportedAlgorithm):
            key = None
        if not isinstance(key, Ed25519PrivateKey):
            raise ValueError("not an Ed25519 private key in PEM form")
        return cls(key)

    def to_pem(self) -> bytes:
        """The private key, then a self-signed certificate. The same key always gives the same bytes."""
        name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, self.node_id)])
        certificate = x509.CertificateBuilder(
            issuer_name=name,
            subject_name=name,
            public_key=self._private_key.public_key(),
            serial_number=1,
            not_valid_before=datetime(2000, 1, 1, tzinfo=UTC),
            not_valid_after=datetime(9999, 12, 31, 23, 59, 59, tzinfo=UTC),
        ).sign(self._private_key, None)
        pem = serialization.Encoding.PEM
        key = self._private_key.private_bytes(
            pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        )
        return key + certificate.public_bytes(pem)

    def sign(self, data: bytes) -> bytes:
        """Begin `data` with a versioned tag, so that no signature serves a second purpose."""
        return self._private_key.sign(data)

    def __repr__(self) -> str:
        return f"Identity({self.node_id})"
