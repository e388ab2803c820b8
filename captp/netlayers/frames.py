"""WebSocket as a layer of a channel. wsproto reads and writes the protocol."""

from wsproto import ConnectionType, WSConnection, events
from wsproto.utilities import ProtocolError

from xm.captp.netlayers.layers import PIECE_BYTES

_HEAD_BYTES = 16 * 1024


class Refused(ConnectionError):
    """The server did not take the WebSocket."""

    def __init__(self, status: int) -> None:
        super().__init__(f"it answered with HTTP status {status}")
        self.status = status


class WebSocketLayer:
    """A client, if it has a `request`. A server is open once it has read one, and must then `answer` it.

    With `whole`, each write is one message. Otherwise long ones are split, since proxies limit their size.
    """

    def __init__(self, request: tuple[str, str] | None = None, *, whole: bool = False) -> None:
        self._socket = WSConnection(ConnectionType.CLIENT if request else ConnectionType.SERVER)
        self._output = self._socket.send(events.Request(*request)) if request else b""
        self._whole, self._head_bytes = whole, 0
        self._is_answered, self._is_closed = request is not None, False
        self.is_open = False
        self.path, self.headers = "", dict[bytes, bytes]()

    def answer(self, status: int) -> None:
        self._is_answered, self._is_closed = True, status != 101
        self._output += self._socket.send(
            events.RejectConnection(status) if self._is_closed else events.AcceptConnection()
        )

    def wrap(self, data: bytes) -> bytes:
        size = len(data) if self._whole else PIECE_BYTES
        if self._is_closed or not data:
            return b""
        pieces = (data[start : start + size] for start in range(0, len(data), size))
        return b"".join(self._socket.send(events.BytesMessage(piece)) for piece in pieces)

    def unwrap(self, data: bytes) -> bytes:
        if not self.is_open:
            self._head_bytes += len(data)
        if self._is_closed or (self.is_open and not self._is_answered):
            raise ConnectionError("the peer closed the connection")
        try:
            if data:
                self._socket.receive_data(data)
            plain = b"".join(map(self._take, self._socket.events()))
        except (ProtocolError, UnicodeError):
            if not self._is_answered:
                self._output = (
                    b"HTTP/1.1 426 Upgrade Required\r\nupgrade: websocket\r\ncontent-length: 0\r\n\r\n"
                )
            raise ConnectionError("it does not speak WebSocket") from None
        if (self._is_closed and not plain) or (not self.is_open and self._head_bytes > _HEAD_BYTES):
            raise ConnectionError("the peer closed the connection")
        return plain

    def _take(self, event: events.Event) -> bytes:
        if isinstance(event, events.BytesMessage):
            return bytes(event.data)
        if isinstance(event, events.Request):
            self.is_open, self.path, self.headers = True, event.target, dict(event.extra_headers)
        elif isinstance(event, events.AcceptConnection):
            self.is_open = True
        elif isinstance(event, events.RejectConnection):
            raise Refused(event.status_code)
        elif isinstance(event, events.Ping):
            self._output += self._socket.send(event.response())
        elif not isinstance(event, events.Pong):
            self._is_closed = True
        return b""

    def own_output(self) -> bytes:
        output, self._output = self._output, b""
        return output
