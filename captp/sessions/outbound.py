"""What we send on a session: calls, replies and releases, and the references in them.

Our calls leave in order, no more at a time than the peer allows. Replies and releases never wait behind them,
since the peer may need those to finish a call. A message that cannot be encoded leaves no trace.
"""

import secrets
import weakref
from collections import deque
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from xm.captp.codec.certificates import GIVE, key_form, seal
from xm.captp.codec.encoder import Encoder
from xm.captp.codec.messages import (
    ANSWER,
    DELIVER,
    DEPOSIT_GIFT,
    EXPORT,
    GIFT_ID_BYTES,
    IMPORT_OBJECT,
    IMPORT_PROMISE,
)
from xm.captp.codec.values import Descriptor, Record, Symbol
from xm.captp.errors import Broken, Disconnected, LimitError
from xm.captp.limits import VALUE_WEIGHT
from xm.captp.sessions.references import (
    Builtin,
    Failure,
    Origin,
    Promise,
    Reference,
    RemoteObject,
    Target,
    parse_resolution,
)
from xm.captp.sessions.state import SessionState
from xm.captp.sessions.tables import Exports, Imports

_RELEASE_BATCH = 32
_RELEASE_SECONDS = 0.05


class Claim:
    """The `Route` to one export or answer of the peer's. It is released when its last holder lets go."""

    __slots__ = ("count", "label", "outbound", "position", "question", "session")

    def __init__(self, outbound: "Outbound", label: Symbol, position: int) -> None:
        self.outbound = outbound
        self.session: SessionState = outbound.session
        self.label = label
        self.position = position
        self.count = 0  # How often the peer sent this export; 1 for an answer, once it was asked for.
        self.question: Question | None = None

    def descriptor(self) -> Descriptor:
        return Descriptor(self.label, [self.position])

    def send(self, op: Symbol, operand: Any) -> Promise:
        return self.outbound.ask(self, op, operand)

    def subscribe(self, promise: Promise) -> None:
        """Has the peer tell us of the resolution, and keeps `promise` alive until then."""
        if self.question is None:
            self.outbound.listen(self, promise)
        if self.question is not None:
            self.question.watched = promise

    def unsubscribe(self) -> None:
        if self.question is not None:
            self.question.watched = None

    def __del__(self) -> None:
        if self.count:
            self.outbound.imports.drop(self.label, self.position, self.count)


class Question(Builtin):
    """The resolver that we export to hear of one result. It does not keep an unwatched promise alive."""

    __slots__ = ("_outbound", "_promise", "position", "watched", "weight")

    def __init__(self, outbound: "Outbound", position: int, promise: Promise) -> None:
        self._outbound = outbound
        self._promise = weakref.ref(promise)
        self.position = position
        self.watched: Promise | None = None
        self.weight = 0  # What its call counts towards the peer's `held_bytes`, once it is sent.

    def descriptor(self) -> Descriptor:
        return Descriptor(IMPORT_OBJECT, [self.position])

    def receive(self, args: list[Any], origin: Origin) -> None:
        self.settle(*parse_resolution(args))

    def settle(self, value: Any, failure: Failure | None) -> None:
        promise = self._promise()
        self.watched = None
        if promise is not None:
            promise.resolve(value, failure)
        self._outbound.forget(self)


@dataclass(slots=True, repr=False)
class _Draft:
    """An encoded message, with the routes, exports and gifts that it names."""

    is_call: bool
    data: bytes = b""
    weight: int = 0
    routes: list[Claim] = field(default_factory=list)  # Held, so that no release overtakes the message.
    exported: list[int] = field(default_factory=list)
    gifts: list[tuple[Claim, bytes]] = field(default_factory=list)


class Outbound:
    def __init__(self, session: SessionState, bootstrap: Builtin) -> None:
        self.session = session
        self.exports = Exports(bootstrap)
        self.imports = Imports(session, partial(Claim, self, EXPORT), self.release_dropped)
        self.peer_bootstrap = Claim(self, EXPORT, 0)
        self.questions: dict[int, Question] = {}
        self._waiting: deque[tuple[_Draft, Question, Claim]] = deque()
        self._next_answer = 0
        self._answers = 0  # Asked for and not yet released.
        self._calls = 0
        self._weight = 0

    def ask(self, to: Claim, op: Symbol, operand: Any) -> Promise:
        session = self.session
        if session.ended is not None:
            return Promise.failed(session.ended)
        answer = Claim(self, ANSWER, self._next_answer)
        self._next_answer += 1
        promise = Promise(answer)
        question = Question(self, self.exports.new_position(), promise)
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

    def listen(self, to: Claim, promise: Promise) -> None:
        to.question = question = Question(self, self.exports.new_position(), promise)
        self.questions[question.position] = question
        self.write(self.session.dialect.listen(to.descriptor(), question.descriptor()))

    def tell(self, to: Claim, args: list[Any]) -> int:
        """Delivers with no reply. Returns the message's weight."""
        return self.write(self.session.dialect.deliver_only(to.descriptor(), args))

    def write(self, message: Record) -> int:
        draft = _Draft(is_call=False)
        if not self.session.closed:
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
        limits = self.session.peer_limits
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
            self.exports.release(draft.exported.pop(), 1)

    def _transmit(self, data: bytes) -> None:
        if len(self.imports.dropped) >= _RELEASE_BATCH:
            data = self._releases() + data
        self.session.write(data)

    def release_dropped(self) -> None:
        if self.imports.dropped:
            self.session.write(self._releases())

    async def release_when_idle(self) -> None:
        """Releases mostly go out ahead of another message. This sends the rest after a short wait."""
        while True:
            await self.imports.wait_for_drops(_RELEASE_SECONDS)
            self.release_dropped()

    def _releases(self) -> bytes:
        session = self.session
        limits = session.peer_limits
        most = max(1, min(limits.message_bytes // 64, limits.message_values // 4))
        draft = _Draft(is_call=False)
        while self.imports.dropped:
            deltas, answers = self.imports.take_dropped(most)
            self._answers -= len(answers)
            if deltas:
                self._encode(Record(session.dialect.gc_exports, [list(deltas), list(deltas.values())]), draft)
            if answers:
                self._encode(Record(session.dialect.gc_answers, [answers]), draft)
        return draft.data

    def _encode(self, message: Record, draft: _Draft) -> None:
        session = self.session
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
            route.outbound.tell(route.outbound.peer_bootstrap, [DEPOSIT_GIFT, gift_id, route.descriptor()])

    def _describe(self, value: Any, draft: _Draft) -> Descriptor:
        session = self.session
        if not isinstance(value, (Reference, Builtin, Target)):
            raise TypeError(f"a {type(value).__name__} cannot be passed")
        route = value.route if isinstance(value, Reference) else None
        if isinstance(route, Claim) and route.outbound is self:
            # A reply may overtake a waiting call, so it must not name that call's answer.
            if route.label is EXPORT or route.count or draft.is_call:
                draft.routes.append(route)
                return route.descriptor()
        elif isinstance(route, Claim) and isinstance(value, RemoteObject):
            if route.session.ended is None:
                return self._hand_off(route, draft)
            value = Promise.failed(route.session.ended)
        position = self.exports.add(value, session.peer_limits.exports)
        draft.exported.append(position)
        return Descriptor(IMPORT_PROMISE if isinstance(value, Promise) else IMPORT_OBJECT, [position])

    def _hand_off(self, gift: Claim, draft: _Draft) -> Descriptor:
        """The signed give for an object at a third node. It is deposited there once `draft` is encoded."""
        exporter, gift_id = gift.session, secrets.token_bytes(GIFT_ID_BYTES)
        draft.gifts.append((gift, gift_id))
        receiver_key, location = key_form(self.session.peer_key), exporter.location.to_record()
        give = Record(GIVE, [receiver_key, location, exporter.id, exporter.side, gift_id])
        return seal(give, exporter.key, self.session.dialect.sort_encoded)
