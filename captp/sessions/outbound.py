"""What we send on a session.

Our calls leave in order, no more at a time than the peer allows. Replies and releases never wait behind them,
since the peer may need those to finish a call. A message that cannot be encoded leaves no trace.
"""

import weakref
from collections import deque
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from xm.captp.codec.encoder import Encoder
from xm.captp.codec.messages import ANSWER, DELIVER, EXPORT, IMPORT_OBJECT, IMPORT_PROMISE
from xm.captp.codec.values import Descriptor, Record, Symbol
from xm.captp.errors import Broken, Disconnected, LimitError
from xm.captp.limits import VALUE_WEIGHT
from xm.captp.sessions.references import (
    Builtin,
    Failure,
    Promise,
    Reference,
    RemoteObject,
    Target,
    parse_resolution,
)
from xm.captp.sessions.tables import Route

if TYPE_CHECKING:
    from xm.captp.sessions.session import Session

_RELEASE_BATCH = 32
_RELEASE_SECONDS = 0.05


class Question(Builtin):
    """The resolver that we export to hear of one result. It does not keep an unwatched promise alive."""

    __slots__ = ("_outbound", "_promise", "position", "watched", "weight")

    def __init__(self, outbound: "Outbound", position: int, promise: Promise) -> None:
        self._outbound = outbound
        self._promise = weakref.ref(promise)
        self.position = position
        self.watched: Promise | None = None
        self.weight = 0  # Its share of the peer's allowance, once it is in flight.

    def descriptor(self) -> Descriptor:
        return Descriptor(IMPORT_OBJECT, [self.position])

    def receive(self, args: list[Any], origin: "Session") -> None:
        self.settle(*parse_resolution(args))

    def settle(self, value: Any, failure: Failure | None) -> None:
        promise = self._promise()
        self.watched = None
        if promise is not None:
            promise.resolve(value, failure)
        self._outbound.forget(self)


@dataclass(slots=True, repr=False)
class _Draft:
    """A message, and what hangs on its being sent."""

    is_call: bool
    data: bytes = b""
    weight: int = 0
    routes: list[Route] = field(default_factory=list)  # Held, so that no release overtakes the message.
    exported: list[int] = field(default_factory=list)
    gifts: list[tuple[Route, bytes]] = field(default_factory=list)


class Outbound:
    def __init__(self, session: "Session") -> None:
        self._session = session
        self.questions: dict[int, Question] = {}
        self._waiting: deque[tuple[_Draft, Question, Route]] = deque()
        self._next_answer = 0
        self._answers = 0  # Asked for and not yet released.
        self._calls = 0
        self._weight = 0

    def ask(self, to: Route, op: Symbol, operand: Any) -> Promise:
        session = self._session
        if session.ended is not None:
            return Promise.failed(session.ended)
        answer = Route(session, ANSWER, self._next_answer)
        self._next_answer += 1
        promise = Promise(answer)
        question = Question(self, session.exports.new_position(), promise)
        draft = _Draft(is_call=True, routes=[to])
        if op is DELIVER:
            fields = [to.descriptor(), operand, answer.position, question.descriptor()]
            self._encode(Descriptor(op, fields), draft)
        else:
            self._encode(Descriptor(op, [to.descriptor(), operand, answer.position]), draft)
            self._encode(session.dialect.listen(answer.descriptor(), question.descriptor()), draft)
        answer.question = self.questions[question.position] = question
        self._waiting.append((draft, question, answer))
        self._admit()
        return promise

    def listen(self, to: Route, promise: Promise) -> None:
        session = self._session
        to.question = question = Question(self, session.exports.new_position(), promise)
        self.questions[question.position] = question
        self.write(session.dialect.listen(to.descriptor(), question.descriptor()))

    def tell(self, to: Route, args: list[Any]) -> int:
        """Delivers with no reply. Returns the message's weight."""
        return self.write(self._session.dialect.deliver_only(to.descriptor(), args))

    def write(self, message: Record) -> int:
        draft = _Draft(is_call=False)
        if not self._session.closed:
            self._encode(message, draft)
            self._transmit(draft.data)
        return draft.weight

    def forget(self, question: Question) -> None:
        if self.questions.pop(question.position, None) is not None and question.weight:
            self._calls -= 1
            self._weight -= question.weight
            if self._waiting:
                self._admit()

    def abandon(self, position: int) -> None:
        """The peer released an export. If that is a resolver, no answer can come."""
        question = self.questions.get(position)
        if question is not None:
            question.settle(None, Broken("abandoned"))

    def close(self, ended: Disconnected) -> None:
        self._waiting.clear()
        for question in list(self.questions.values()):
            question.settle(None, ended)

    def _admit(self) -> None:
        limits = self._session.peer_limits
        while self._waiting and self._calls < limits.calls:
            if self._answers >= limits.answers:
                self.release_dropped()
            no_answer_free = self._answers >= limits.answers
            draft, question, answer = self._waiting[0]
            if self._calls and (no_answer_free or self._weight + draft.weight > limits.held_bytes):
                return
            self._waiting.popleft()
            # With no call in flight, nothing will free an answer. A call that names a refused one fails too.
            if no_answer_free or any(route.label is ANSWER and not route.count for route in draft.routes):
                self._retract(draft)
                question.settle(None, LimitError("answers"))
                continue
            if question.position in self.questions:
                question.weight = draft.weight
                self._calls += 1
                self._weight += draft.weight
            answer.count = 1
            self._answers += 1
            self._transmit(draft.data)

    def _retract(self, draft: _Draft) -> None:
        while draft.exported:
            self._session.exports.release(draft.exported.pop(), 1)

    def _transmit(self, data: bytes) -> None:
        if len(self._session.imports.dropped) >= _RELEASE_BATCH:
            data = self._releases() + data
        self._session.write(data)

    def release_dropped(self) -> None:
        if self._session.imports.dropped:
            self._session.write(self._releases())

    async def release_when_idle(self) -> None:
        """Releases mostly ride with other messages. This sends those that found no ride."""
        while True:
            await self._session.imports.wait_for_drops(_RELEASE_SECONDS)
            self.release_dropped()

    def _releases(self) -> bytes:
        session = self._session
        limits = session.peer_limits
        most = max(1, min(limits.message_bytes // 64, limits.message_values // 4))
        draft = _Draft(is_call=False)
        while session.imports.dropped:
            deltas, answers = session.imports.take_dropped(most)
            self._answers -= len(answers)
            if deltas:
                self._encode(Record(session.dialect.gc_exports, [list(deltas), list(deltas.values())]), draft)
            if answers:
                self._encode(Record(session.dialect.gc_answers, [answers]), draft)
        return draft.data

    def _encode(self, message: Record, draft: _Draft) -> None:
        session = self._session
        dialect = session.dialect
        encoder = Encoder(session.peer_limits, lambda item: self._describe(item, draft), dialect.sort_encoded)
        try:
            payload = encoder.encode(message)
        except Exception:
            self._retract(draft)
            raise
        draft.data += dialect.frame(payload)
        draft.weight += len(payload) + VALUE_WEIGHT * encoder.values
        while draft.gifts:
            route, gift_id = draft.gifts.pop()
            route.session.handoffs.deposit_at_peer(route, gift_id)

    def _describe(self, value: Any, draft: _Draft) -> Descriptor:
        session = self._session
        if not isinstance(value, (Reference, Builtin, Target)):
            raise TypeError(f"a {type(value).__name__} cannot be passed")
        route = value.route if isinstance(value, Reference) else None
        if route is not None and route.session is session:
            # A reply could overtake the call that makes an answer, so it names only those asked for.
            if route.label is EXPORT or route.count or draft.is_call:
                draft.routes.append(route)
                return route.descriptor()
        elif isinstance(value, RemoteObject):
            exporter = value.route.session
            if exporter.ended is None:
                gift_id, give = exporter.handoffs.give_to(session)
                draft.gifts.append((value.route, gift_id))
                return give
            value = Promise.failed(exporter.ended)
        position = session.exports.add(value, session.peer_limits.exports)
        draft.exported.append(position)
        return Descriptor(IMPORT_PROMISE if isinstance(value, Promise) else IMPORT_OBJECT, [position])
