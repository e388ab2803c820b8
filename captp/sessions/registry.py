"""Which sessions a vat has.

There is one for each peer, and at most `limits.connections` in all. When two nodes dial each other at once,
both keep the same connection: the one whose dialler has the higher side id.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import count

import trio

from xm.captp.codec.location import Location
from xm.captp.errors import ConnectFailed, LimitError
from xm.captp.sessions.session import Session

CROSSED_HELLOS = "crossed-hellos"


@dataclass(slots=True, eq=False)
class Dial:
    """An attempt to reach a peer, shared by everyone who wants it."""

    location: Location
    scope: trio.CancelScope = field(default_factory=trio.CancelScope)
    done: trio.Event = field(default_factory=trio.Event)
    greeted: Session | None = None  # Our end of the connection, once it has sent its hello.
    tried: Callable[[], dict[str, str]] = dict  # Why each hint has not led there so far.
    widen: Callable[[Location], None] | None = None  # Adds hints, once the dial runs.
    outcome: Session | ConnectFailed | None = None


class Registry:
    def __init__(self, own_designator: str, most: int, met: Callable[[Session], None]) -> None:
        self._met = met
        self.own_designator = own_designator
        self._most = most
        self.by_peer: dict[str, Session] = {}
        self.dials: dict[str, Dial] = {}
        self._by_id: dict[tuple[bytes, bytes], Session] = {}
        self._admitted_at: dict[Session, int] = {}
        self.tick = count().__next__  # A number that orders arrivals against admissions.

    def __iter__(self) -> Iterator[Session]:
        return iter(list(self._admitted_at))

    def find(self, session_id: bytes, peer_side: bytes) -> Session | None:
        return self._by_id.get((session_id, peer_side))

    def admit_inbound(self, session: Session, arrived_at: int) -> None:
        """Registers a session that has said hello, or closes it. Raises LimitError."""
        if session.peer == self.own_designator:
            self._add(session)  # We dialled ourselves. `by_peer` will hold the end that dialled.
            session.send_hello()
            return
        dial, current = self.dials.get(session.peer), self.by_peer.get(session.peer)
        rival = dial.greeted if dial is not None else None
        # A dial that began before ours was answered crossed it. One that began later is from a peer that has
        # lost the old session, as after a restart.
        if current is not None and current.dialled and arrived_at < self._admitted_at[current]:
            rival = current
        if rival is not None and not rival.closed:
            if session.peer_side < rival.side:
                session.close(CROSSED_HELLOS)
                return
            rival.close(CROSSED_HELLOS)
        if current is not None:
            current.close("replaced")
        self._add(session)
        self.by_peer[session.peer] = session
        session.send_hello()
        if dial is not None:
            session.trust()
            dial.scope.cancel()
            self.finish(dial, session)
        self._met(session)

    def admit_outbound(self, session: Session, dial: Dial) -> None:
        if session.ended is not None:
            raise session.ended
        self._add(session)
        self.by_peer[session.peer] = session
        self.finish(dial, session)
        self._met(session)

    def finish(self, dial: Dial, outcome: Session | ConnectFailed) -> None:
        if dial.outcome is None:
            dial.outcome = outcome
            del self.dials[dial.location.designator]
            dial.done.set()

    def _add(self, session: Session) -> None:
        if len(self._admitted_at) >= self._most:
            self._make_room()
        self._admitted_at[session] = self.tick()
        self._by_id[session.id, session.peer_side] = session

    def _make_room(self) -> None:
        """The party with the most sessions loses its oldest. Only a stranger loses its last."""
        counts = Counter(each.party for each in self._admitted_at)
        party = max(counts, key=lambda each: (counts[each], each is None))
        refusal = LimitError("connections")
        if party is not None and counts[party] == 1:
            raise refusal
        next(each for each in self._admitted_at if each.party == party).close(refusal.reason)

    def forget(self, session: Session) -> None:
        if self._admitted_at.pop(session, None) is not None:
            self._by_id.pop((session.id, session.peer_side), None)
            if self.by_peer.get(session.peer) is session:
                del self.by_peer[session.peer]
