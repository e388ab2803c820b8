"""What a channel's bytes pass through on their way to the socket. A layer does no I/O.

Through a relay, TLS to the peer lies inside WebSocket, and that may lie inside TLS to the relay's proxy.
"""

import ssl
from typing import Protocol

_RECORD_BYTES = 32 * 1024
PIECE_BYTES = 128 * 1024


class Layer(Protocol):
    """Its failures are OSErrors. The end of its stream is a ConnectionError."""

    @property
    def is_open(self) -> bool:
        """Whether its handshake is over."""

    def wrap(self, data: bytes) -> bytes: ...

    def unwrap(self, data: bytes) -> bytes: ...

    def own_output(self) -> bytes:
        """What it has to say by itself, such as a part of its handshake."""


class TlsLayer:
    def __init__(self, context: ssl.SSLContext, *, server_side: bool, hostname: str | None = None) -> None:
        self._input, self._output = ssl.MemoryBIO(), ssl.MemoryBIO()
        self._tls = context.wrap_bio(self._input, self._output, server_side, hostname)
        self.is_open = False

    @property
    def certificate(self) -> bytes | None:
        return self._tls.getpeercert(binary_form=True)

    def wrap(self, data: bytes) -> bytes:
        pieces = []
        # In pieces, because OpenSSL's buffer never shrinks.
        for start in range(0, len(data), PIECE_BYTES):
            self._tls.write(data[start : start + PIECE_BYTES])
            pieces.append(self._output.read())
        return b"".join(pieces)

    def unwrap(self, data: bytes) -> bytes:
        self._input.write(data)
        plain = b""
        try:
            if not self.is_open:
                self._tls.do_handshake()
                self.is_open = True
            # A read takes a whole TLS record, so nothing stays behind once the input is used up.
            while self._input.pending:
                if not (record := self._tls.read(_RECORD_BYTES)):
                    if plain:
                        break
                    raise ConnectionError("the peer closed the connection")
                plain += record
        except ssl.SSLWantReadError:
            pass
        return plain

    def own_output(self) -> bytes:
        return self._output.read()
