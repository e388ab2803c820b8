"""One CapTP session: the hellos, the loop that reads messages, and the end.

Until the peer's hello is checked, messages are small and may name no reference. A session ends once. That
cancels the peer's calls, breaks our promises with Disconnected and frees the tables.
"""

import logging
import time
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import replace
from typing import Any, Protocol

import trio

from xm.captp.codec.certificates import Give, parse_envelope, session_id, side_id
from xm.captp.codec.decoder import Decoder
from xm.captp.codec.encoder import encode
from xm.captp.codec.location import Location
from xm.captp.codec.messages import (
    ABORT,
    FETCH,
    MOVED,
    Abort,
    GcAnswers,
    GcExports,
    Hello,
    Listen,
    Request,
    parse_message,
    parse_position,
)
from xm.captp.codec.values import POSITION_LABELS, Record, Symbol
from xm.captp.errors import Disconnected, LimitError, ProtocolError
from xm.captp.limits import HINT_PREFIX, Limits
from xm.captp.netlayers.channel import CHUNK_BYTES, Channel
from xm.captp.netlayers.hints import Hint, hints_in
from xm.captp.netlayers.netlayer import Netlayer
from xm.captp.sessions.gifts import Gifts
from xm.captp.sessions.inbound import Inbound
from xm.captp.sessions.outbound import Outbound
from xm.captp.sessions.references import Builtin, Promise, RemoteObject
from xm.captp.sessions.state import SessionState

log = logging.getLogger(__name__)

_HELLO_LIMITS = Limits(message_bytes=8192)
_NOTHING = object()
_TURN_SECONDS = 0.005
_HEARTBEAT = "heartbeat"

Pace = Callable[["Session"], Awaitable[None]]


class Host(Protocol):
    """What a session needs of its vat."""

    netlayer: Netlayer
    limits: Limits
    location: Location
    bootstrap: Builtin
    pace: Pace
    redeem: Callable[["Session", Give], Promise]
    forget: Callable[["Session"], None]
    note_growth: Callable[[int], None]


class Session(SessionState):
    """Users need only `fetch`, `close`, `closed`, `peer`, `location`, `is_stranger`, `share` and the ways."""

    def __init__(self, host: Host, channel: Channel, *, dialled: bool) -> None:
        super().__init__(channel, host.netlayer.dialect, host.limits, host.note_growth)
        self._host = host
        self.dialled = dialled
        if dialled:
            self.trust()
        # If we dialled: the hint that led to the peer, and why each other did not.
        self.way: Hint | None = None
        self.tried: dict[str, str] = {}
        # Where the peer itself says that it can be reached: now, and in its hello.
        self.told: tuple[Hint, ...] = ()
        self.first_told: tuple[Hint, ...] = ()
        self._beats = False
        self._silent_beats = 0
        self._is_pacing = False
        self.share: str | None = None  # The `Target.share` of the object that the peer fetched last.
        self.outbound = Outbound(self, host.bootstrap)
        self.inbound = Inbound(self, self.outbound)
        self.exports, self.imports = self.outbound.exports, self.outbound.imports
        self.gifts = Gifts(self.limits)
        self.bootstrap = RemoteObject(self.outbound.peer_bootstrap)
        self._scope = trio.CancelScope()
        self._decoder = Decoder(_HELLO_LIMITS, self._revive, frames=True)
        self._arrived: Iterator[Any] = iter(())
        self._unfinished_since: float | None = None
        self._progress = 0

    @property
    def is_stranger(self) -> bool:
        """A peer that dialled us is one until it shows a capability."""
        return not self.channel.is_known.is_set()

    def trust(self) -> None:
        self.channel.is_known.set()

    def fetch(self, swiss: bytes) -> Promise:
        """A promise for the object that the peer keeps under `swiss`."""
        return self.bootstrap.send(FETCH, swiss)

    def close(self, reason: str = "closed") -> None:
        """Tells the peer why, cancels its calls and breaks our promises with Disconnected."""
        if not self.closed:
            self.outbound.write(Record(ABORT, [reason]))
            self.end(reason)

    def end(self, reason: str) -> None:
        """Like `close`, when the peer can no longer be told."""
        if self.closed:
            return
        self.closed, self.ended = True, Disconnected(reason)
        self._host.forget(self)
        self._scope.cancel()
        self.inbound.close(self.ended)
        self.outbound.close(self.ended)
        self.gifts.close(self.ended)
        for promise in self.imports.promises():
            promise.resolve(None, self.ended)
        self.exports.clear()
        self._decoder, self._arrived = Decoder(_HELLO_LIMITS), iter(())

    def end_after(self, error: Exception) -> None:
        """Ends the session, and tells the peer the reason for `error` if it can still be told."""
        if isinstance(error, Disconnected):
            self.end(error.reason)
        elif isinstance(error, OSError):
            self.end("connection-lost")
        elif isinstance(error, LimitError):
            self.close(error.reason)
        elif isinstance(error, ProtocolError):
            self.close(f"protocol: {error}")
        else:
            log.error("a session failed with %s", type(error).__name__)
            self.close("internal-error")

    def send_hello(self) -> None:
        ours = self._host.location
        if self.dialect.extends_hello:
            ours = replace(ours, hints={**ours.hints, **self.limits.as_hints(), _HEARTBEAT: "1"})
        hello = self.dialect.hello(self.key, ours)
        self.write(self.dialect.frame(encode(hello, sort_encoded=self.dialect.sort_encoded)))

    def tell_hints(self) -> None:
        """Our hints have changed since the hello. A peer that does not know this message ignores it."""
        self.outbound.tell(self.outbound.peer_bootstrap, [MOVED, dict(self._host.location.hints)])

    async def receive_hello(self, proven: str | None) -> None:
        """`proven` is the designator that the netlayer vouches for."""
        while (first := next(self._arrived, _NOTHING)) is _NOTHING:
            self._arrived = self._decoder.feed(await self.channel.read())
        hello = parse_message(first)
        if isinstance(hello, Abort):
            raise Disconnected(hello.reason)
        if not isinstance(hello, Hello):
            raise ProtocolError("the first message is not a hello")
        claimed = hello.location
        if claimed.transport != self._host.location.transport or proven not in (None, claimed.designator):
            raise ProtocolError("the hello names another peer")
        hints = {key: text for key, text in claimed.hints.items() if not key.startswith(HINT_PREFIX)}
        self._beats = hints.pop(_HEARTBEAT, None) == "1" and self.dialect.extends_hello
        self.told = self.first_told = hints_in(hints)
        self.peer, self.location = claimed.designator, replace(claimed, hints=hints)
        self.peer_key, self.peer_side = hello.public_key, side_id(hello.public_key)
        self.id = session_id(self.side, self.peer_side)
        self.peer_limits = self.limits.narrowed_by(claimed.hints)
        self._decoder.limits = self.limits

    async def serve(self) -> None:
        """Returns when the session has ended and its calls have stopped."""
        try:
            with self._scope:
                async with trio.open_nursery() as self.tasks:
                    self.tasks.start_soon(self.channel.send_backlog)
                    self.tasks.start_soon(self.outbound.release_when_idle)
                    try:
                        await self._read_messages()
                    except Exception as error:
                        self.end_after(error)
        except* Exception as errors:
            # A call can fail while it is being cancelled.
            self.end_after(errors)
        finally:
            self.close()

    async def _read_messages(self) -> None:
        size = 0
        while True:
            turn_ends = time.monotonic() + _TURN_SECONDS
            while self._handle_next():
                self._unfinished_since = None
                if time.monotonic() > turn_ends:
                    await trio.lowlevel.checkpoint()
                    await self._pace()
                    turn_ends = time.monotonic() + _TURN_SECONDS
            self._note_arrival(size)
            if size:  # A newcomer's first messages, with which it shows its capability, never wait.
                await self._pace()
            chunk, self._silent_beats = await self.channel.read(), 0
            self._arrived, size = self._decoder.feed(chunk), len(chunk)

    async def _pace(self) -> None:
        self._is_pacing = True
        await self._host.pace(self)
        self._is_pacing = False

    def beat(self) -> None:
        """One tick of the heartbeat. While we pace the peer, we neither hear it nor see what it has asked."""
        if not self._beats:
            return
        if (self._is_pacing or self._decoder.unfinished or self.inbound.is_busy) and not self.channel.backlog:
            self.outbound.write(Record(self.dialect.gc_answers, [[]]))
        self._silent_beats = self._silent_beats + 1 if self.outbound.questions and not self._is_pacing else 0
        if self._silent_beats > self.limits.silent_beats:
            self.close("silent")

    def _handle_next(self) -> bool:
        record = _NOTHING if self.closed else next(self._arrived, _NOTHING)
        if record is _NOTHING:
            return False
        message = parse_message(record)
        if isinstance(message, Request):
            self.inbound.request(message, self._decoder.last_weight)
        elif isinstance(message, GcExports):
            for position, delta in message.deltas:
                self.outbound.abandon(position)
                self.exports.release(position, delta)
        elif isinstance(message, GcAnswers):
            for position in message.positions:
                self.inbound.release_answer(position)
        elif isinstance(message, Listen):
            self.inbound.listen(message)
        elif isinstance(message, Abort):
            self.end(message.reason)
        else:
            raise ProtocolError("a second hello")
        return True

    def _revive(self, label: Symbol, fields: list[Any]) -> Any:
        """The reference that a descriptor names. The decoder calls this as it reads."""
        name = label.name
        if name not in POSITION_LABELS and name != "desc:sig-envelope":
            return Record(label, fields)
        if self._decoder.limits is _HELLO_LIMITS:
            raise ProtocolError("the first message is not a hello")
        if name not in POSITION_LABELS:
            certificate = parse_envelope(fields)
            return self._host.redeem(self, certificate) if isinstance(certificate, Give) else certificate
        position = parse_position(fields[0] if len(fields) == 1 else None)
        if name == "desc:export":
            return self.outbound.questions.get(position) or self.exports.find(position)
        if name != "desc:answer":
            return self.imports.receive(position, name == "desc:import-promise")
        if position not in self.inbound.answers:
            raise ProtocolError("no such answer")
        return self.inbound.answers[position]

    @property
    def party(self) -> object:
        """Equal for sessions that share limits. All strangers are one party, since anyone can make keys."""
        return None if self.is_stranger else self.share or self

    @property
    def weight(self) -> int:
        """Roughly the memory that this session holds."""
        inbound = self.inbound
        return self._decoder.weight + inbound.arguments_weight + inbound.answers_weight + self.channel.backlog

    def _note_arrival(self, size: int) -> None:
        self.note_growth(size * 8)  # Decoded, a message weighs several times its size.
        if self._decoder.unfinished:
            self._progress += size
            # Only a whole chunk counts as progress, so a trickle cannot hold memory for ever.
            if self._unfinished_since is None or self._progress >= CHUNK_BYTES:
                self._unfinished_since, self._progress = trio.current_time(), 0

    def enforce_limits(self, now: float) -> None:
        limits = self.limits
        self.gifts.expire(now)
        waits = (self._unfinished_since, self.channel.blocked_since)
        if any(since is not None and now - since >= limits.stall_seconds for since in waits):
            self.close(LimitError("stall_seconds").reason)
        # Calls and replies are each held back near `held_bytes`; only unread refusals get this far.
        elif self.channel.backlog > 2 * (limits.held_bytes + limits.message_bytes):
            self.close(LimitError("held_bytes").reason)
