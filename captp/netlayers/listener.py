"""Listening sockets: one port, on every address that a host name stands for.

Binding takes all the addresses that this machine supports, or none of them.
"""

import errno
import logging
import socket
from collections.abc import Callable, Sequence
from typing import Any

import trio

log = logging.getLogger(__name__)

_BACKLOG = 1024
_PORT_ATTEMPTS = 8
_FAMILY_MISSING = (errno.EAFNOSUPPORT, errno.EADDRNOTAVAIL, errno.EPROTONOSUPPORT)


class Listener:
    """Closing it frees the port at once and leaves established sessions alone."""

    def __init__(self, sockets: list[socket.socket]) -> None:
        self._sockets = sockets
        self.port: int = sockets[0].getsockname()[1]

    @classmethod
    async def bind(cls, host: str | None, port: int) -> "Listener":
        found = await trio.socket.getaddrinfo(
            host or None, port, type=socket.SOCK_STREAM, flags=socket.AI_PASSIVE
        )
        addresses = list(dict.fromkeys((family, address) for family, _, _, _, address in found))
        # A port that the kernel chose for one family may be taken in another.
        for _ in range(0 if port else _PORT_ATTEMPTS):
            try:
                return cls(_bind_all(addresses, port))
            except OSError as error:
                if error.errno != errno.EADDRINUSE:
                    raise
        return cls(_bind_all(addresses, port))

    def serve(self, tasks: trio.Nursery, accepted: Callable[[socket.socket, str], None]) -> None:
        for listening in self._sockets:
            tasks.start_soon(self._accept, listening, accepted)

    async def _accept(self, listening: socket.socket, accepted: Callable[[socket.socket, str], None]) -> None:
        try:
            while self._sockets:
                await trio.lowlevel.wait_readable(listening)
                try:
                    connection, address = listening.accept()
                except (BlockingIOError, ConnectionError):
                    continue
                except OSError as error:
                    if self._sockets:
                        # Most likely no file descriptor is free, which passes.
                        log.warning("cannot accept a connection: %s", error.strerror)
                        await trio.sleep(0.1)
                else:
                    accepted(connection, address[0])
        except trio.ClosedResourceError:
            pass

    def close(self) -> None:
        while self._sockets:
            listening = self._sockets.pop()
            trio.lowlevel.notify_closing(listening)
            listening.close()


def _bind_all(addresses: Sequence[tuple[socket.AddressFamily, Any]], port: int) -> list[socket.socket]:
    bound: list[socket.socket] = []
    missing = OSError(errno.EADDRNOTAVAIL, "the host has no address")
    for family, address in addresses:
        try:
            listening = socket.create_server(
                (address[0], port, *address[2:]), family=family, backlog=_BACKLOG
            )
        except OSError as error:
            if error.errno in _FAMILY_MISSING:
                missing = error
                continue
            for listening in bound:
                listening.close()
            raise
        listening.setblocking(False)
        bound.append(listening)
        port = listening.getsockname()[1]
    if not bound:
        raise missing
    return bound
