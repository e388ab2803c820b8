"""The `xm-tls` netlayer: TLS 1.3 in which a node's Ed25519 key is its name.

Both ends prove their keys. The dialler checks the server's key before it sends anything of its own.
"""

import os
import secrets
import ssl

from xm.captp.codec.messages import SPECIFICATION
from xm.captp.errors import ProtocolError, WrongKey
from xm.captp.identity import KEY_BYTES, SIGNATURE_BYTES, Identity, certified_key, node_id_of, verify
from xm.captp.netlayers.channel import Channel
from xm.captp.netlayers.layers import TlsLayer

GREETING = b"xm-tls/1"
NONCE_BYTES = 32
_PROOF_TAG = b"xm-tls dialler proof v1\x00"


def proof_text(nonce: bytes, server_key: bytes, dialler_key: bytes) -> bytes:
    # The proof names the server, so that the server cannot replay it to another node.
    return _PROOF_TAG + nonce + server_key + dialler_key


class TlsNetlayer:
    """`pem_path` holds `identity.to_pem()`; Python's TLS reads keys only from files."""

    transport = "xm-tls"
    dialect = SPECIFICATION

    def __init__(self, identity: Identity, pem_path: str | os.PathLike[str]) -> None:
        self._identity = identity
        self.designator = identity.node_id
        self._server = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self._server.load_cert_chain(pem_path)
        self._server.num_tickets = 0
        # TLS still checks that the server holds its certificate's key. Which key that is, we check below.
        self._client = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        self._client.check_hostname = False
        self._client.verify_mode = ssl.CERT_NONE
        self._server.minimum_version = self._client.minimum_version = ssl.TLSVersion.TLSv1_3

    async def secure_outbound(self, channel: Channel, designator: str) -> None:
        await channel.add(tls := TlsLayer(self._client, server_side=False))
        server_key = certified_key(tls.certificate or b"")
        if server_key is None or node_id_of(server_key) != designator:
            raise WrongKey("the server's key is not the one that was expected")
        if await channel.read_exactly(len(GREETING)) != GREETING:
            raise ProtocolError("the server speaks another version of xm-tls")
        nonce = await channel.read_exactly(NONCE_BYTES)
        key = self._identity.public_key
        channel.write(key + self._identity.sign(proof_text(nonce, server_key, key)))

    async def secure_inbound(self, channel: Channel) -> str:
        # Python cannot accept an unknown client certificate, so the dialler proves its key inside TLS.
        await channel.add(TlsLayer(self._server, server_side=True))
        nonce = secrets.token_bytes(NONCE_BYTES)
        channel.write(GREETING + nonce)
        key = await channel.read_exactly(KEY_BYTES)
        signature = await channel.read_exactly(SIGNATURE_BYTES)
        if not verify(key, signature, proof_text(nonce, self._identity.public_key, key)):
            raise ProtocolError("the dialler did not prove its key")
        return node_id_of(key)
