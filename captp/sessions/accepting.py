"""The life of a connection that a peer dialled: its handshake, its session and its closing.

Before and after its session, a connection holds one of `limits.handshakes` slots, for a limited time.
"""

import logging
from contextlib import closing

from xm.captp.netlayers.channel import Channel
from xm.captp.netlayers.slots import Slots
from xm.captp.sessions.registry import Registry
from xm.captp.sessions.session import Host, Session

log = logging.getLogger(__name__)


class Acceptor:
    def __init__(self, host: Host, sessions: Registry) -> None:
        self._host = host
        self._sessions = sessions
        self._slots = Slots(host.limits.handshakes, host.limits.handshake_seconds)

    async def serve(self, channel: Channel, address: str) -> None:
        arrived_at = self._sessions.tick()
        with closing(channel):
            session = None
            with self._slots.hold(address):
                session = await self._handshake(channel, arrived_at)
            if session is None:
                return
            await session.serve()
            with self._slots.hold(address):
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
