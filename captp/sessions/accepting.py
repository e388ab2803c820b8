"""The life of a connection that a peer dialled."""

import logging
import socket
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING

import trio

from xm.captp.netlayers.channel import Channel
from xm.captp.sessions.session import Session

if TYPE_CHECKING:
    from xm.captp.vat import Vat

log = logging.getLogger(__name__)


class Acceptor:
    def __init__(self, vat: "Vat") -> None:
        self._vat = vat
        self._slots: dict[str, dict[trio.CancelScope, None]] = {}

    def take(self, connection: socket.socket, address: str) -> None:
        vat = self._vat
        vat.tasks.start_soon(
            self._run, Channel(connection), address, vat.sessions.tick(), name="captp session"
        )

    async def _run(self, channel: Channel, address: str, arrived_at: int) -> None:
        with closing(channel):
            session = None
            with self._slot(address):
                session = await self._handshake(channel, arrived_at)
            if session is None:
                return
            await session.serve()
            with self._slot(address):
                await channel.hang_up()

    async def _handshake(self, channel: Channel, arrived_at: int) -> Session | None:
        """The session, even if it was refused, or None if the connection could not be secured."""
        try:
            proven = await self._vat.netlayer.secure_inbound(channel)
        except Exception as error:
            log.debug("a handshake failed with %s", type(error).__name__)
            return None
        session = Session(self._vat, channel, dialled=False)
        try:
            await session.receive_hello(proven)
            self._vat.sessions.admit_inbound(session, arrived_at)
        except Exception as error:
            session.end_after(error)
        return session

    @contextmanager
    def _slot(self, address: str) -> Iterator[None]:
        """Bounds a connection that has no session. When full, the busiest address loses its oldest."""
        limits = self._vat.limits
        if sum(map(len, self._slots.values())) >= limits.handshakes:
            busiest = max(self._slots, key=lambda other: len(self._slots[other]))
            oldest = next(iter(self._slots[busiest]))
            oldest.cancel()
            self._free(busiest, oldest)
        with trio.move_on_after(limits.handshake_seconds) as scope:
            self._slots.setdefault(address, {})[scope] = None
            try:
                yield
            finally:
                self._free(address, scope)

    def _free(self, address: str, scope: trio.CancelScope) -> None:
        self._slots.get(address, {}).pop(scope, None)
        if not self._slots.get(address):
            self._slots.pop(address, None)
