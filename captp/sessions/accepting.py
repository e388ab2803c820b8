"""The life of a connection that a peer dialled: its handshake, its session and its closing.

Before and after its session, a connection holds one of `limits.handshakes` slots, for a limited time.
"""

import logging
import socket
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager

import trio

from xm.captp.netlayers.channel import Channel
from xm.captp.sessions.registry import Registry
from xm.captp.sessions.session import Host, Session

log = logging.getLogger(__name__)


class Acceptor:
    def __init__(self, host: Host, sessions: Registry, tasks: trio.Nursery) -> None:
        self._host = host
        self._sessions = sessions
        self._tasks = tasks
        self._slots: dict[trio.CancelScope, str] = {}  # The address of each connection, oldest first.

    def take(self, connection: socket.socket, address: str) -> None:
        arrived_at = self._sessions.tick()
        self._tasks.start_soon(self._run, Channel(connection), address, arrived_at, name="captp session")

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
            proven = await self._host.netlayer.secure_inbound(channel)
        except Exception as error:
            log.debug("a handshake failed with %s", type(error).__name__)
            return None
        session = Session(self._host, channel, dialled=False)
        try:
            await session.receive_hello(proven)
            self._sessions.admit_inbound(session, arrived_at)
        except Exception as error:
            session.end_after(error)
        return session

    @contextmanager
    def _slot(self, address: str) -> Iterator[None]:
        """Bounds a connection that has no session. When full, the busiest address loses its oldest."""
        limits = self._host.limits
        if len(self._slots) >= limits.handshakes:
            ((busiest, _),) = Counter(self._slots.values()).most_common(1)
            oldest = next(scope for scope, other in self._slots.items() if other == busiest)
            oldest.cancel()
            del self._slots[oldest]
        with trio.move_on_after(limits.handshake_seconds) as scope:
            self._slots[scope] = address
            try:
                yield
            finally:
                self._slots.pop(scope, None)
