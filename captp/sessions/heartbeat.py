"""Noticing within seconds that a connection has died without a word, as after sleep or a new address.

A side that owes an answer sends an empty message each second. A side that waits for one and hears nothing
ends the session. Both must have announced this in their hellos. An idle session stays silent.
"""

import trio

from xm.captp.limits import Limits
from xm.captp.sessions.registry import Registry


async def beat(sessions: Registry, limits: Limits) -> None:
    """Silence is counted in beats, so a pause of our own process is not held against a peer."""
    while True:
        await trio.sleep(limits.beat_seconds)
        for session in sessions:
            session.beat()
