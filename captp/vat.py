"""A vat: one node's listeners and sessions. It creates the other parts and joins them.

No failure of one connection escapes the task that serves it. By default a vat serves no object and follows
no handoff.
"""

import socket
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager
from dataclasses import replace
from typing import Any

import trio

from xm.captp.codec.certificates import Give
from xm.captp.codec.location import Location
from xm.captp.errors import Broken, ConnectFailed
from xm.captp.limits import Limits
from xm.captp.netlayers.channel import Channel
from xm.captp.netlayers.listener import Listener
from xm.captp.netlayers.netlayer import Netlayer
from xm.captp.sessions.accepting import Acceptor
from xm.captp.sessions.bootstrap import Bootstrap, Fetch
from xm.captp.sessions.dialling import run_dial
from xm.captp.sessions.handoffs import DialPolicy, Handoffs
from xm.captp.sessions.heartbeat import beat
from xm.captp.sessions.references import Builtin, Promise
from xm.captp.sessions.registry import Dial, Registry
from xm.captp.sessions.session import Pace, Session
from xm.captp.sessions.watchdog import Watchdog

_DEFAULT_LIMITS = Limits()


def fetch_nothing(swiss: bytes, peer: str) -> Any:
    raise Broken("not-found")


def dial_nobody(location: Location) -> bool:
    return False


async def never_pause(session: Session) -> None:
    pass


def ignore(session: Session) -> None:
    pass


class Vat:
    """Made by `open_vat`. Users need only `connect`, `listen`, `accept`, `advertise` and `location`."""

    def __init__(
        self,
        tasks: trio.Nursery,
        netlayer: Netlayer,
        fetch: Fetch,
        may_dial: DialPolicy,
        pace: Pace,
        located: Callable[[Session], None],
        limits: Limits,
    ) -> None:
        self.tasks = tasks
        self.netlayer = netlayer
        self.pace = pace
        self.limits = limits
        self.location = Location(netlayer.designator, netlayer.transport)
        self.sessions = Registry(netlayer.designator, limits.connections, located)
        handoffs = Handoffs(self.sessions, tasks, self.connect, may_dial)
        watchdog = Watchdog(self.sessions, limits)
        # These complete the `Host` that each session is given.
        self.bootstrap: Builtin = Bootstrap(fetch, handoffs, located)
        self.redeem: Callable[[Session, Give], Promise] = handoffs.redeem
        self.forget: Callable[[Session], None] = self.sessions.forget
        self.note_growth: Callable[[int], None] = watchdog.note_growth
        self._listeners: list[Listener] = []
        self._acceptor = Acceptor(self, self.sessions)
        self._closed = False
        tasks.start_soon(watchdog.run)
        tasks.start_soon(beat, self.sessions, limits)

    def advertise(self, hints: Mapping[str, str]) -> None:
        """Sets the hints that sessions are told, also the open ones, and may pass on in a handoff."""
        if hints != self.location.hints:
            self.location = replace(self.location, hints=hints)
            for session in self.sessions if self.netlayer.dialect.extends_hello else ():
                session.tell_hints()

    def take(self, connection: socket.socket, address: str) -> None:
        """Serves a connection that a listener has accepted, in the background."""
        self.tasks.start_soon(self.accept, Channel(connection), address, name="captp session")

    async def accept(self, channel: Channel, address: str) -> None:
        """Serves a connection until it ends, and closes it."""
        await self._acceptor.serve(channel, address)

    async def listen(self, host: str | None, port: int) -> Listener:
        """Serves in the background until the listener or the vat closes. Raises OSError."""
        listener = await Listener.bind(host, port)
        self._listeners.append(listener)
        listener.serve(self.tasks, self.take)
        return listener

    async def connect(self, location: Location) -> Session:
        """The live session with that peer, dialled if need be. Raises WrongKey or ConnectFailed."""
        if location.transport != self.location.transport:
            raise ConnectFailed("the locator is for another transport")
        while not self._closed:
            await trio.lowlevel.checkpoint_if_cancelled()
            session = self.sessions.by_peer.get(location.designator)
            if session is not None:
                session.trust()
                return session
            dial = self.sessions.dials.get(location.designator)
            if dial is None:
                dial = self.sessions.dials[location.designator] = Dial(location)
                self.tasks.start_soon(run_dial, self, self.sessions, dial, name="captp dial")
            elif dial.widen:
                dial.widen(location)
            await dial.done.wait()
            if isinstance(dial.outcome, Session):
                return dial.outcome
            # Someone else's failure at another address says nothing about ours.
            if dial.outcome is not None and dial.location.hints == location.hints:
                raise type(dial.outcome)(str(dial.outcome), dial.outcome.tried)
        raise ConnectFailed("the vat is closed")

    def close(self) -> None:
        self._closed = True
        for listener in self._listeners:
            listener.close()
        for session in self.sessions:
            session.close()
        self.tasks.cancel_scope.cancel()


@asynccontextmanager
async def open_vat(
    netlayer: Netlayer,
    *,
    fetch: Fetch = fetch_nothing,
    may_dial: DialPolicy = dial_nobody,
    pace: Pace = never_pause,
    located: Callable[[Session], None] = ignore,
    limits: Limits = _DEFAULT_LIMITS,
) -> AsyncIterator[Vat]:
    """Runs a vat. Leaving the block closes its listeners and sessions; its exception is not wrapped.

    `fetch(swiss, peer)` returns a local object or raises Broken. `may_dial(location)` is asked before a
    handoff takes us to a third party, even one that we are connected to. The task that reads a session
    awaits `pace(session)` every few milliseconds of its work, so that a busy peer can be slowed down.
    `located(session)` is called when a peer has said, in `session.told`, where it can be reached.
    """
    failure = None
    async with trio.open_nursery() as tasks:
        vat = Vat(tasks, netlayer, fetch, may_dial, pace, located, limits)
        try:
            yield vat
        except Exception as error:
            failure = error
        finally:
            vat.close()
    if failure is not None:
        raise failure
