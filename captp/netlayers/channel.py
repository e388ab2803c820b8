"""A TCP connection, optionally under TLS, that can be written to without waiting.

Trio's streams would cost a writer task and several trips through the scheduler for each message. Here a
write goes straight to the socket, and only what the kernel does not take waits for `send_backlog`.
"""

import socket
import ssl
from collections import deque
from contextlib import suppress

import trio

CHUNK_BYTES = 32 * 1024
_PIECE_BYTES = 128 * 1024
_LINGER_SECONDS = 2

# The kernel notices a peer that vanished without a word after about a minute.
_TCP_OPTIONS = {
    "TCP_NODELAY": 1,
    "TCP_KEEPIDLE": 30,
    "TCP_KEEPALIVE": 30,
    "TCP_KEEPINTVL": 10,
    "TCP_KEEPCNT": 3,
    "TCP_USER_TIMEOUT": 60_000,
}


class Channel:
    """Failures surface as OSError in the reader. Whoever made the channel closes it."""

    def __init__(self, connected: socket.socket) -> None:
        self._socket = connected
        connected.setblocking(False)
        with suppress(OSError):
            connected.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        for name, value in _TCP_OPTIONS.items():
            with suppress(OSError, AttributeError):
                connected.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)
        self._tls: ssl.SSLObject | None = None
        self._tls_input, self._tls_output = ssl.MemoryBIO(), ssl.MemoryBIO()
        self._unread = b""
        self._unsent: deque[memoryview] = deque()
        self._has_backlog = trio.Event()
        self._all_sent = trio.lowlevel.ParkingLot()
        self.backlog = 0
        self.blocked_since: float | None = None
        """When the backlog last moved by a chunk, or None if there is no backlog."""

    async def start_tls(self, context: ssl.SSLContext, *, server_side: bool) -> bytes | None:
        """Runs the handshake and returns the peer's certificate, if it showed one."""
        tls = context.wrap_bio(self._tls_input, self._tls_output, server_side=server_side)
        while self._tls is None:
            try:
                tls.do_handshake()
                self._tls = tls
            except ssl.SSLWantReadError:
                self._send(self._tls_output.read())
                self._tls_input.write(await self._receive())
        self._send(self._tls_output.read())
        self._unread = self._decrypt(tls)
        return tls.getpeercert(binary_form=True)

    async def read(self) -> bytes:
        """Some bytes. The end of the stream is a ConnectionError."""
        data, self._unread = self._unread, b""
        while not data:
            data = await self._receive()
            if self._tls is not None:
                self._tls_input.write(data)
                data = self._decrypt(self._tls)
        return data

    async def read_exactly(self, count: int) -> bytes:
        data = b""
        while len(data) < count:
            data += await self.read()
        self._unread = data[count:]
        return data[:count]

    async def _receive(self) -> bytes:
        while True:
            await trio.lowlevel.wait_readable(self._socket)
            try:
                data = self._socket.recv(CHUNK_BYTES)
            except BlockingIOError:
                continue
            if not data:
                raise ConnectionError("the peer closed the connection")
            return data

    def _decrypt(self, tls: ssl.SSLObject) -> bytes:
        data = b""
        try:
            # A read takes a whole TLS record, so nothing stays behind once the input is used up.
            while self._tls_input.pending:
                record = tls.read(CHUNK_BYTES)
                if not record:
                    if data:
                        break
                    raise ConnectionError("the peer closed the connection")
                data += record
        except ssl.SSLWantReadError:
            pass
        return data

    def write(self, data: bytes) -> None:
        if self._tls is None:
            self._send(data)
            return
        try:
            # In pieces, because OpenSSL's buffer never shrinks.
            for start in range(0, len(data), _PIECE_BYTES):
                self._tls.write(data[start : start + _PIECE_BYTES])
                self._send(self._tls_output.read())
        except ssl.SSLError:
            self._give_up()

    def _send(self, data: bytes) -> None:
        sent = 0 if self._unsent or not data else self._try_send(data)
        if sent < len(data):
            if not self._unsent:
                self.blocked_since = trio.current_time()
                self._has_backlog.set()
            self._unsent.append(memoryview(data)[sent:])
            self.backlog += len(data) - sent

    def _try_send(self, data: bytes | memoryview) -> int:
        try:
            return self._socket.send(data)
        except BlockingIOError:
            return 0
        except OSError:
            self._give_up()
            return len(data)

    def _give_up(self) -> None:
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)

    async def send_backlog(self) -> None:
        """Runs beside the reader for as long as the session lasts."""
        while True:
            await self._has_backlog.wait()
            await self._flush()

    async def _flush(self) -> None:
        progress = 0
        while self._unsent:
            await trio.lowlevel.wait_writable(self._socket)
            data = self._unsent.popleft()
            sent = self._try_send(data)
            if sent < len(data):
                self._unsent.appendleft(data[sent:])
            self.backlog -= sent
            progress += sent
            if progress >= CHUNK_BYTES:
                progress, self.blocked_since = 0, trio.current_time()
        self._has_backlog, self.blocked_since = trio.Event(), None
        self._all_sent.unpark_all()

    async def wait_until_sent(self) -> None:
        await (self._all_sent.park() if self._unsent else trio.lowlevel.checkpoint())

    async def hang_up(self) -> None:
        """Lets the peer read our last message. Closing a socket with unread input could discard it."""
        with trio.move_on_after(_LINGER_SECONDS), suppress(OSError):
            await self._flush()
            self._socket.shutdown(socket.SHUT_WR)
            while True:
                await self._receive()

    def close(self) -> None:
        trio.lowlevel.notify_closing(self._socket)
        self._socket.close()
        self._unsent.clear()
