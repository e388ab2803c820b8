"""Connections to a home's daemon, which is started on demand."""

import json
import os
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, BinaryIO

from xm import wire
from xm.errors import InvalidInput, LimitExceeded, XmError, from_json

_IDLE_CONNECTIONS = 16
# In bytes. The first fits the smallest buffer of a socket, which is that of macOS.
_SENT_AT_ONCE, _PEEKED = 4_096, 65_536


class Connection:
    def __init__(self, home: str) -> None:
        self.home = home
        self._open: tuple[socket.socket, BinaryIO] | None = None
        self._process = os.getpid()
        self.abandoned = False
        self._version: object = wire.BUILD
        self._is_sent = False

    def __del__(self) -> None:
        # Either of two threads may be the last to use an abandoned connection.
        self.close()

    def attach(self) -> bool:
        """Connect if the daemon runs, without starting it."""
        if self._process != os.getpid():
            # A forked child would take its parent's replies.
            self._process = os.getpid()
            self.close()
        self._open = self._open or self._connect()
        return self._open is not None

    def close(self) -> None:
        self._is_sent = False
        if self._open:
            for part in self._open:
                part.close()
            self._open = None

    def abandon(self) -> None:
        """From another thread: end the request under way, and refuse any later one."""
        self.abandoned = True
        if opened := self._open:
            with suppress(OSError):
                opened[0].shutdown(socket.SHUT_RDWR)

    def send_ahead(self, message: dict[str, Any]) -> socket.socket | None:
        """Send the message of the next `request` now, if that cannot block. Returns the socket to wait on."""
        if self._open is None or self._process != os.getpid():
            return None
        try:
            line = wire.to_line({"v": self._version, **message})
            if len(line) > _SENT_AT_ONCE:
                return None
            self._open[0].sendall(line)
        except (OSError, TypeError, ValueError, RecursionError):
            return None  # `request` meets that too, and knows what to do
        self._is_sent = True
        return self._open[0]

    def has_plain_reply(self) -> bool:
        """Whether a whole result with no notice has come, so that `request` neither waits nor calls back."""
        assert self._open is not None
        with suppress(OSError):
            data = self._open[0].recv(_PEEKED, socket.MSG_PEEK | socket.MSG_DONTWAIT)
            return data.startswith(b'{"result":') and data.endswith(b'"notices":[]}\n')
        return False

    def request(self, message: dict[str, Any], progress: Callable[[str], None]) -> dict[str, Any]:
        """A daemon from before an upgrade refuses the request unread, and is then replaced."""
        try:
            return self._request(message, progress)
        except InvalidInput as error:
            if error.message != wire.OUTDATED or self._version == wire.VERSION:
                raise
        from xm.launch import replace_daemon  # only here: it would slow every command down

        if not replace_daemon(self.home, lambda: self._pid_if_outdated(progress)):
            self._version = wire.VERSION
        self.close()
        return self._request(message, progress)

    def _pid_if_outdated(self, progress: Callable[[str], None]) -> int | None:
        """None if another client has replaced that daemon meanwhile."""
        self.close()
        if not self.attach():
            return None
        status = self._request({"op": "daemon.status", "args": {}}, progress)["result"]
        return status["pid"] if status.get("build", []) < wire.BUILD else None

    def _request(self, message: dict[str, Any], progress: Callable[[str], None]) -> dict[str, Any]:
        try:
            line = wire.to_line({"v": self._version, **message})
        except (TypeError, ValueError, RecursionError) as error:
            raise InvalidInput(f"the request is not JSON data: {error}") from None
        if len(line) > wire.MAX_REQUEST_BYTES:
            raise LimitExceeded(f"a request holds at most {wire.MAX_REQUEST_BYTES >> 20} MiB")
        try:
            replies = self._send(line)
            while "progress" in (reply := self._receive(replies)):
                progress(reply["progress"])
        except BaseException:
            # A late reply must never be taken for that of the next request.
            self.close()
            raise
        if "error" in reply:
            raise from_json(reply["error"])
        return reply

    def _connect(self) -> tuple[socket.socket, BinaryIO] | None:
        link = socket.socket(socket.AF_UNIX)
        try:
            with wire.socket_address(self.home) as address:
                link.connect(address)
        except OSError:
            link.close()
            return None
        return link, link.makefile("rb")

    def _send(self, line: bytes) -> BinaryIO:
        if self._is_sent and self._open:
            self._is_sent = False
            return self._open[1]
        for _ in range(2):
            if not self.attach() and not self.abandoned:
                from xm.launch import start_daemon  # only here: it would slow every command down

                self._open = start_daemon(self.home, self._connect)
            if self.abandoned:
                raise XmError("the call was cancelled")
            assert self._open is not None
            try:
                self._open[0].sendall(line)
                return self._open[1]
            except OSError:
                # The daemon ended since the last request, and never got this one whole.
                self.close()
        raise XmError("the daemon closed the connection")

    def _receive(self, replies: BinaryIO) -> dict[str, Any]:
        try:
            line = replies.readline()
        except ConnectionError:
            line = b""
        if not line.endswith(b"\n"):
            raise XmError("the daemon ended before it answered; a write was applied whole or not at all")
        reply: dict[str, Any] = json.loads(line)
        return reply


class Connections:
    """As many connections as there are calls at once. Any thread may borrow one."""

    def __init__(self, home: str) -> None:
        self._home = home
        self._idle: list[Connection] = []

    @contextmanager
    def borrowed(self) -> Iterator[Connection]:
        idle = self._idle
        try:
            connection = idle.pop()
        except IndexError:
            connection = Connection(self._home)
        try:
            yield connection
        finally:
            if not connection.abandoned:
                if idle is self._idle and len(idle) < _IDLE_CONNECTIONS:
                    idle.append(connection)
                else:
                    connection.close()

    def request(self, message: dict[str, Any], progress: Callable[[str], None]) -> dict[str, Any]:
        with self.borrowed() as connection:
            return connection.request(message, progress)

    def close(self) -> None:
        """Close the idle connections now, and the borrowed ones when they return."""
        idle, self._idle = self._idle, []
        with suppress(IndexError):
            while True:
                idle.pop().close()
