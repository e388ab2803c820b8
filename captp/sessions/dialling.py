"""The life of a connection that we dialled: its handshake, its session and its closing.

Every dial gets an outcome within `limits.handshake_seconds`: a session, or ConnectFailed. The hints race
until one has shown the right key. Only that one gets a hello, since a second session would replace the first.
"""

from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import partial

import trio

from xm.captp.codec.location import Location
from xm.captp.errors import ConnectFailed, Disconnected, WrongKey
from xm.captp.netlayers.channel import Channel
from xm.captp.netlayers.connecting import failure_of, open_channel
from xm.captp.netlayers.hints import MAX_HINTS, Address, Hint, hints_in
from xm.captp.sessions.registry import Dial, Registry
from xm.captp.sessions.session import Host, Session

# In seconds: how long a hint has to itself, and how long the direct ones have before a relay is tried.
_HEAD_START, _BEFORE_A_RELAY = 0.05, 0.3


async def run_dial(host: Host, sessions: Registry, dial: Dial) -> None:
    """Gives `dial` its outcome, then serves the session if it was this connection that won."""
    dial.scope.deadline = trio.current_time() + host.limits.handshake_seconds
    race, failure = _Race(host, dial), ConnectFailed("it did not answer in time")
    dial.widen = race.widen
    dial.tried = partial(race.reasons, "it has not answered yet")
    with ExitStack() as cleanup:
        try:
            with dial.scope:
                hint, channel = await race.run(cleanup)
                session = Session(host, channel, dialled=True)
                session.way, session.tried = (
                    hint,
                    race.reasons("it had not answered when another did", but=hint),
                )
                await _exchange_hellos(session, sessions, dial)
        except Exception as error:
            failure = failure_of(error)
        finally:
            failure.tried = race.reasons(str(failure))
            sessions.finish(dial, failure)
        if dial.greeted is not None:
            if dial.outcome is dial.greeted:
                await dial.greeted.serve()
            dial.greeted.close()
            await dial.greeted.channel.hang_up()


class _Race:
    def __init__(self, host: Host, dial: Dial) -> None:
        self._netlayer, self._node = host.netlayer, dial.location.designator
        self._hints = hints_in(dial.location.hints)
        self._started: list[Hint] = []
        self._failures: dict[Hint, ConnectFailed] = {}
        self._winner: tuple[Hint, Channel] | None = None
        self._one_failed = trio.Event()
        self._start: Callable[[Hint], None] | None = None

    def reasons(self, otherwise: str, but: Hint | None = None) -> dict[str, str]:
        def reason(hint: Hint) -> str:
            return str(self._failures.get(hint, otherwise)) if hint in self._started else "not tried"

        return {str(hint): reason(hint) for hint in self._hints if hint != but}

    def widen(self, location: Location) -> None:
        """A later caller's hints join in at once, so that they need not wait for dead ones."""
        new = [each for each in hints_in(location.hints) if each not in self._hints]
        if self._start and len(self._hints) + len(new) <= 4 * MAX_HINTS:
            self._hints += tuple(new)
            for hint in new:
                self._start(hint)

    async def run(self, cleanup: ExitStack) -> tuple[Hint, Channel]:
        """`cleanup` gets the winner's channel."""
        if not self._hints:
            raise ConnectFailed("the locator has no usable hint")
        async with trio.open_nursery() as nursery:

            def start(hint: Hint) -> None:
                self._started.append(hint)
                nursery.start_soon(self._try, hint, cleanup, nursery.cancel_scope)

            self._start = start
            try:
                for hint in self._hints:
                    with trio.move_on_after(_HEAD_START if isinstance(hint, Address) else _BEFORE_A_RELAY):
                        await self._until_all_failed()
                    await trio.lowlevel.checkpoint_if_cancelled()
                    start(hint)
                await self._until_all_failed()
            finally:
                self._start = None
        if self._winner:
            return self._winner
        # Another node at one of several addresses says less than a failure at the others.
        raise min(self._failures.values(), key=lambda each: isinstance(each, WrongKey))

    async def _until_all_failed(self) -> None:
        while len(self._failures) < len(self._started):
            self._one_failed = trio.Event()
            await self._one_failed.wait()

    async def _try(self, hint: Hint, cleanup: ExitStack, race: trio.CancelScope) -> None:
        try:
            with ExitStack() as own:
                channel = own.enter_context(closing(await open_channel(hint, self._node)))
                await self._netlayer.secure_outbound(channel, self._node)
                if self._winner is None:
                    self._winner = hint, channel
                    cleanup.push(own.pop_all())
                    race.cancel()
        except Exception as error:
            self._failures[hint] = failure_of(error)
            self._one_failed.set()


async def _exchange_hellos(session: Session, sessions: Registry, dial: Dial) -> None:
    # The peer's own dial can win, and cancel this one, just as a wait ends.
    await trio.lowlevel.checkpoint_if_cancelled()
    session.send_hello()
    dial.greeted = session
    try:
        await session.receive_hello(dial.location.designator)
        await trio.lowlevel.checkpoint_if_cancelled()
        session.location = dial.location  # These hints are known to work.
        sessions.admit_outbound(session, dial)
    except Exception as error:
        session.end_after(error)
        if isinstance(error, Disconnected) and "crossed" in error.reason.lower():
            await trio.sleep_forever()  # The peer's dial is about to arrive.
        raise
