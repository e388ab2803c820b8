"""One session's exports and imports, and the counts that let each side free what the other has dropped.

An export lives until the peer has released it as often as we sent it. Positions are never used twice, so a
late message cannot reach the wrong object. Imports are held weakly, and released when nothing holds them.
"""

import weakref
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import trio

from xm.captp.codec.messages import ANSWER
from xm.captp.codec.values import Symbol
from xm.captp.errors import Broken, LimitError, ProtocolError
from xm.captp.sessions.references import Promise, Reference, RemoteObject, Route
from xm.captp.sessions.state import SessionState


class Imports:
    def __init__(
        self, session: SessionState, new_route: Callable[[int], Route], send_releases: Callable[[], None]
    ) -> None:
        self._session = session
        self._new_route = new_route
        self._send_releases = send_releases
        self._references: dict[int, weakref.ref[Reference]] = {}
        self._claims = 0
        self._trio = trio.lowlevel.current_trio_token()
        self.dropped: deque[tuple[Symbol, int, int]] = deque()
        self._signalled = False
        self._any_dropped = trio.Event()

    def receive(self, position: int, is_promise: bool) -> Reference:
        reference = self._find(position)
        if reference is None:
            self._make_room()
            route = self._new_route(position)
            reference = Promise(route) if is_promise else RemoteObject(route)
            self._references[position] = weakref.ref(reference)
            self._claims += 1
        assert reference.route is not None
        reference.route.count += 1
        return reference

    def _find(self, position: int) -> Reference | None:
        entry = self._references.get(position)
        reference = entry() if entry else None
        return reference if reference is not None and reference.route is not None else None

    def _make_room(self) -> None:
        limits = self._session.limits
        # Each call and each listener brings a resolver, on top of what the peer exports by choice.
        most = limits.exports + limits.calls + limits.answers
        if self._claims >= most:
            self._send_releases()
        if self._claims >= most:
            raise LimitError("exports")

    def drop(self, label: Symbol, position: int, count: int) -> None:
        """Queues a release. It is called from a finaliser, so at any moment and in any thread."""
        if self._session.closed:
            return
        self.dropped.append((label, position, count))
        if not self._signalled:
            self._signalled = True
            with suppress(trio.RunFinishedError):
                self._trio.run_sync_soon(self._signal)

    def _signal(self) -> None:
        self._any_dropped.set()

    async def wait_for_drops(self, gather_seconds: float) -> None:
        await self._any_dropped.wait()
        await trio.sleep(gather_seconds)
        self._any_dropped = trio.Event()
        self._signalled = False

    def take_dropped(self, most: int) -> tuple[dict[int, int], list[int]]:
        """The exports with their deltas, and the answers, that the peer may now free."""
        deltas: dict[int, int] = {}
        answers = []
        for _ in range(min(most, len(self.dropped))):
            label, position, count = self.dropped.popleft()
            if label is ANSWER:
                answers.append(position)
                continue
            deltas[position] = deltas.get(position, 0) + count
            self._claims -= 1
            if self._find(position) is None:
                self._references.pop(position, None)
        return deltas, answers

    def promises(self) -> list[Promise]:
        found = (self._find(position) for position in self._references)
        return [reference for reference in found if isinstance(reference, Promise)]


class Exports:
    def __init__(self, bootstrap: object) -> None:
        self._objects: dict[int, Any] = {0: bootstrap}
        self._positions: dict[int, int] = {id(bootstrap): 0}
        self._counts: dict[int, int] = {}
        self._next_position = 1

    def __len__(self) -> int:
        return len(self._counts)

    def new_position(self) -> int:
        self._next_position += 1
        return self._next_position - 1

    def add(self, value: object, most: int) -> int:
        """Counts one more mention of `value` on the wire."""
        position = self._positions.get(id(value))
        if position is None:
            if len(self._counts) >= most:
                raise LimitError("exports")
            position = self._positions[id(value)] = self.new_position()
            self._objects[position] = value
        if position:
            self._counts[position] = self._counts.get(position, 0) + 1
        return position

    def find(self, position: int) -> Any:
        if position >= self._next_position:
            raise ProtocolError("no such export")
        found = self._objects.get(position)
        return Promise.failed(Broken("released")) if found is None else found

    def release(self, position: int, delta: int) -> None:
        count = self._counts.get(position)
        if count is None:
            return
        if delta > count:
            raise ProtocolError("an export was released more often than it was sent")
        self._counts[position] = count - delta
        if delta == count:
            del self._counts[position], self._positions[id(self._objects.pop(position))]

    def clear(self) -> None:
        self._objects.clear()
        self._positions.clear()
        self._counts.clear()
