"""A TCP connection, under any layers, that can be written to without waiting.

Trio's streams would cost a writer task and several trips through the scheduler for each message. Here a
write goes straight to the socket, and only what the kernel does not take waits for `send_backlog`.
"""

import socket
from collections import deque
from contextlib import suppress

import trio

from xm.captp.netlayers.layers import Layer

CHUNK_BYTES = 32 * 1024
# A peer that asks for pongs and reads none must not fill our memory.
_UNREAD_OWN_BYTES = 64 * 1024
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
        self._layers: list[Layer] = []  # The one next to the socket comes first.
        self._own_backlog = 0
        self._unread = b""
        self._unsent: deque[memoryview] = deque()
        self._has_backlog = trio.Event()
        self._all_sent = trio.lowlevel.ParkingLot()
        self.backlog = 0
        self.blocked_since: float | None = None
        """When the backlog last moved by a chunk, or None if there is no backlog."""
        self.is_known = trio.Event()
        """Set once whoever is at the other end is no stranger."""

    async def add(self, layer: Layer) -> None:
        """Puts a layer inside the others, and runs its handshake."""
        self._layers.append(layer)
        self._unread = self._unwrap(self._unread, len(self._layers) - 1)
        while not layer.is_open:
            self._unread += self._unwrap(await self._receive())

    async def read(self) -> bytes:
        """Some bytes. The end of the stream is a ConnectionError."""
        data, self._unread = self._unread, b""
        while not data:
            data = self._unwrap(await self._receive())
        return data

    async def read_until(self, end: bytes, most: int) -> bytes:
        """Up to and with `end`. Cancelling it loses nothing."""
        while (place := self._unread.find(end)) < 0:
            if len(self._unread) > most:
                raise ConnectionError("the peer's message is too long")
            self._unread += self._unwrap(await self._receive())
        data, self._unread = self._unread[: place + len(end)], self._unread[place + len(end) :]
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

    def _unwrap(self, data: bytes, start: int = 0) -> bytes:
        try:
            for layer in self._layers[start:]:
                data = layer.unwrap(data)
        finally:
            self.send_own_output()
        if self._own_backlog > _UNREAD_OWN_BYTES:
            raise ConnectionError("the peer does not read")
        return data

    def send_own_output(self) -> None:
        """What the layers have to say by themselves."""
        for depth, layer in enumerate(self._layers):
            if output := layer.own_output():
                self._write_through(self._layers[:depth], output)
                self._own_backlog = self._own_backlog + len(output) if self._unsent else 0

    def write(self, data: bytes) -> None:
        self._write_through(self._layers, data)

    def _write_through(self, layers: list[Layer], data: bytes) -> None:
        try:
            for layer in reversed(layers):
                data = layer.wrap(data)
        except OSError:
            self._give_up()
        else:
            self._send(data)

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
            await self.flush()

    async def flush(self) -> None:
        """For a channel that has no `send_backlog` running. One task at a time may call it."""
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
            await self.flush()
            self._socket.shutdown(socket.SHUT_WR)
            while True:
                await self._receive()

    def close(self) -> None:
        trio.lowlevel.notify_closing(self._socket)
        self._socket.close()
        self._unsent.clear()
