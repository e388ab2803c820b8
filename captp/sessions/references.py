"""Objects and promises, and how a message reaches them. Sessions take part as a `Route` or an `Origin`.

Two rules keep the `peer` of a call honest. A peer's message never leaves on another session, where it would
look like ours. And a local object is called only by a message that arrived on a session, so a peer cannot
turn one of our own calls back on us.
"""

import threading
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Protocol

import trio

from xm.captp.codec.messages import BREAK, DELIVER, FULFILL, GET, INDEX, UNTAG
from xm.captp.codec.values import Symbol, Tagged
from xm.captp.errors import Broken, Disconnected, broken_by
from xm.captp.sessions.state import SessionState

Failure = Broken | Disconnected
Watcher = Callable[["Promise"], None]

_LONGEST_CHAIN = 256


class Route(Protocol):
    """The way to an object or a promise at a peer."""

    session: SessionState
    count: int

    def send(self, op: Symbol, operand: Any) -> "Promise": ...
    def subscribe(self, promise: "Promise") -> None: ...
    def unsubscribe(self) -> None: ...


class Origin(Protocol):
    """Where a peer's call came in. It runs the call under that peer's name and limits."""

    session: SessionState

    def start(self, target: "Target", call: "Call") -> None: ...


class Target(ABC):
    """A local object that peers can call."""

    share: str | None = None
    """Sessions that fetch objects of one share count together towards the vat's limits."""

    @abstractmethod
    async def deliver(self, args: list[Any], peer: str) -> Any:
        """Answers one call from `peer`, the designator of the session that it arrived on.

        Raise `Broken` to break the caller's promise with a reason.
        """


class Builtin:
    """A local object of the protocol itself. It answers at once, so it needs no task."""

    __slots__ = ()
    receive: Callable[[list[Any], Origin], Any]


class Reference:
    """Something to send messages to. Dropping it releases it at the peer."""

    __slots__ = ("__weakref__", "route")

    def __init__(self, route: Route | None = None) -> None:
        self.route = route

    def send(self, *args: Any) -> "Promise":
        """Raises LimitError if the message is too large, TypeError or ValueError if it is not passable."""
        return self._request(DELIVER, list(args))

    def _request(self, op: Symbol, operand: Any) -> "Promise":
        call = Call(op, operand, None)
        route = call.route_to(self)
        if route is not None:
            return route.send(op, operand)
        call(self)
        return call.result


class RemoteObject(Reference):
    """An object that lives at a peer."""

    __slots__ = ()
    route: Route


class _Resolutions(threading.local):
    """Resolutions wait here while another runs, so that a long pipeline does not deepen the stack."""

    def __init__(self) -> None:
        self.waiting: deque[tuple[Promise, Any, Failure | None]] = deque()


_resolutions = _Resolutions()


class Promise(Reference):
    """An eventual value. Messages sent to it before it settles keep their order."""

    __slots__ = ("_chain", "_next", "_watchers", "failure", "settled", "value")

    def __init__(self, route: Route | None = None) -> None:
        self.route = route
        self.settled = False
        self.value: Any = None
        self.failure: Failure | None = None
        self._next: Promise | None = None
        self._chain = 0
        self._watchers: dict[Watcher, None] = {}

    @classmethod
    def failed(cls, failure: Failure) -> "Promise":
        promise = cls()
        promise.settled, promise.failure = True, failure
        return promise

    async def result(self) -> Any:
        """The value. Raises Broken, or Disconnected if the session ends first."""
        settled = trio.Event()

        def wake(_: Promise) -> None:
            settled.set()

        self.watch(wake)
        try:
            await settled.wait()
        finally:
            self.unwatch(wake)
        promise = self.latest()
        # A fresh exception each time: a shared one would keep every caller's frames alive.
        if isinstance(promise.failure, Disconnected):
            raise Disconnected(promise.failure.reason)
        if promise.failure is not None:
            raise broken_by(promise.failure.reason)
        return promise.value

    def get(self, name: str) -> "Promise":
        """A promise for one field of this struct, taken where the struct is."""
        return self._request(GET, name)

    def index(self, position: int) -> "Promise":
        """A promise for one item of this list."""
        return self._request(INDEX, position)

    def untag(self, tag: str) -> "Promise":
        """A promise for the content of this tagged value."""
        return self._request(UNTAG, tag)

    def latest(self) -> "Promise":
        """The last in the chain of promises that this one has resolved to."""
        promise = self
        while promise._next is not None:
            promise = promise._next
        return promise

    def watch(self, watcher: Watcher) -> None:
        """Calls `watcher` with the settled promise, now or later."""
        promise = self.latest()
        if promise.settled:
            watcher(promise)
            return
        promise._watchers[watcher] = None
        if promise.route is not None:
            promise.route.subscribe(promise)

    def unwatch(self, watcher: Watcher) -> None:
        promise = self.latest()
        promise._watchers.pop(watcher, None)
        if promise.route is not None and not promise._watchers:
            promise.route.unsubscribe()

    def resolve(self, value: Any, failure: Failure | None = None) -> None:
        """Only the first resolution counts. Outside this package, use a `Resolver`."""
        waiting = _resolutions.waiting
        waiting.append((self, value, failure))
        if len(waiting) > 1:
            return
        try:
            while waiting:
                promise, value, failure = waiting[0]
                if not promise.settled and promise._next is None:
                    promise._become(value, failure)
                waiting.popleft()
        finally:
            waiting.clear()

    def _become(self, value: Any, failure: Failure | None) -> None:
        watchers, self._watchers = self._watchers, {}
        if type(value) is Promise:
            successor = value.latest()
            if successor is not self and self._chain < _LONGEST_CHAIN:
                self._next, self.route = successor, None
                successor._chain = max(successor._chain, self._chain + 1)
                for watcher in watchers:
                    if isinstance(watcher, Call):
                        watcher(successor)
                    else:
                        successor.watch(watcher)
                return
            value, failure = None, Broken("promise-cycle")
        self.settled, self.value, self.failure = True, value, failure
        # If the peer names an object of ours, calls still go by way of the peer and come back as its own.
        if self.route is not None and not isinstance(value, (Target, Builtin)):
            self.route = None
        for watcher in watchers:
            watcher(self)


class Resolver(Builtin):
    """The right to settle one promise. It can be passed to a peer."""

    __slots__ = ("promise",)

    def __init__(self) -> None:
        self.promise = Promise()

    def fulfill(self, value: Any) -> None:
        self.promise.resolve(value)

    def fail(self, reason: Any) -> None:
        self.promise.resolve(None, broken_by(reason))

    def receive(self, args: list[Any], origin: Origin) -> None:
        self.promise.resolve(*parse_resolution(args))


def parse_resolution(args: list[Any]) -> tuple[Any, Failure | None]:
    if len(args) == 2 and args[0] == FULFILL:
        return args[1], None
    if len(args) == 2 and args[0] == BREAK:
        return None, broken_by(args[1])
    raise Broken("bad-arguments")


@dataclass(slots=True, eq=False, repr=False)
class Call:
    """A message on its way. `origin` is None if it is our own."""

    op: Symbol
    operand: Any
    origin: Origin | None
    result: Promise = field(default_factory=Promise)

    def route_to(self, target: Any) -> Route | None:
        """The route on which this call may leave for `target`, if there is one."""
        if type(target) is Promise:
            target = target.latest()
            if type(target.value) is RemoteObject:
                target = target.value
        if not isinstance(target, Reference) or target.route is None:
            return None
        if self.op is not DELIVER and (type(target) is not Promise or target.settled):
            return None
        return target.route if self.origin is None or self.origin.session is target.route.session else None

    def __call__(self, target: Any) -> None:
        """Takes the call to `target`, or leaves it waiting there."""
        route = self.route_to(target)
        if route is None and type(target) is Promise:
            promise = target.latest()
            if not promise.settled:
                promise.watch(self)
                return
            if promise.failure is not None:
                self.result.resolve(None, promise.failure)
                return
            target = promise.value
        try:
            if route is not None:
                self.result.resolve(self._forward(route))
            elif self.op is not DELIVER:
                self.result.resolve(self._select(target))
            else:
                self._invoke(target)
        except Broken as error:
            self.result.resolve(None, broken_by(error.reason))

    def _forward(self, route: Route) -> Promise:
        try:
            return route.send(self.op, self.operand)
        except (TypeError, ValueError):
            raise Broken("not-passable") from None

    def _select(self, value: Any) -> Any:
        if self.op is GET and isinstance(value, dict) and self.operand in value:
            return value[self.operand]
        if self.op is INDEX and isinstance(value, list | tuple) and 0 <= self.operand < len(value):
            return value[self.operand]
        if self.op is UNTAG and isinstance(value, Tagged) and value.tag == self.operand:
            return value.value
        raise Broken("no-such-part")

    def _invoke(self, target: Any) -> None:
        if not isinstance(target, (Builtin, Target)):
            raise Broken("not-forwarded" if type(target) is RemoteObject else "not-callable")
        if self.origin is None:
            raise Broken("not-forwarded")
        if isinstance(target, Builtin):
            self.result.resolve(target.receive(self.operand, self.origin))
        else:
            self.origin.start(target, self)
