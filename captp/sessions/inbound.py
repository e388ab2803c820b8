"""What a peer asks of us: running its calls, keeping their answers and replying, all within its limits."""

import logging
from collections import deque
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import trio

from xm.captp.codec.messages import BREAK, EXPORT, FULFILL, Listen, Request
from xm.captp.codec.values import Record, Tagged
from xm.captp.errors import Broken, Disconnected, LimitError, ProtocolError, broken_by
from xm.captp.limits import MIB, VALUE_WEIGHT
from xm.captp.sessions.references import Builtin, Call, Promise, Reference, Target
from xm.captp.sessions.tables import Route

if TYPE_CHECKING:
    from xm.captp.sessions.session import Session

log = logging.getLogger(__name__)

_BURST_WEIGHT = MIB // 4  # How much is replied before other tasks get a turn.


@dataclass(slots=True, eq=False, repr=False)
class _Debt:
    """A reply that we owe, to a call or to a listener. It watches the promise for the result."""

    inbound: "Inbound"
    to: Any
    result: Promise
    resolver: Route | None
    call: Call | None = None
    answer: int | None = None
    weight: int = 0

    def __call__(self, _: Promise) -> None:
        self.inbound.pay(self)


class Inbound:
    def __init__(self, session: "Session") -> None:
        self._session = session
        self.answers: dict[int, Promise] = {}
        self._answer_weights: dict[int, int] = {}
        self._calls: set[_Debt] = set()
        self._listeners: set[_Debt] = set()
        self._starting: deque[tuple[Target, Call]] = deque()
        self._deferred: deque[_Debt] = deque()
        self._burst = 0
        self.arguments_weight = 0
        self.answers_weight = 0

    def request(self, request: Request, weight: int) -> None:
        session, limits, to = self._session, self._session.limits, request.to
        if not isinstance(to, (Builtin, Promise, Target)):
            raise ProtocolError("a message is addressed to nothing of ours")
        resolver = None if request.resolver is False else self._route_of(request.resolver)
        if resolver is None and request.answer is None and isinstance(to, Builtin):
            # Replies take this path. They free resources, so no limit may hold them up.
            try:
                to.receive(request.operand, session)
            except Broken:
                log.debug("a message with no resolver was refused")
            return
        call = Call(request.op, request.operand, session)
        if request.answer is not None:
            if request.answer in self.answers:
                raise ProtocolError("an answer position is in use")
            if len(self.answers) >= limits.answers:
                raise LimitError("answers")
            self.answers[request.answer] = call.result
        if len(self._calls) >= limits.calls:
            self._refuse(call.result, resolver, "calls")
        elif self._calls and self.arguments_weight + weight > limits.held_bytes:
            self._refuse(call.result, resolver, "held_bytes")
        else:
            debt = _Debt(self, to, call.result, resolver, call, request.answer, weight)
            self._calls.add(debt)
            self.arguments_weight += weight
            call.result.watch(debt)
            call(to)

    def listen(self, message: Listen) -> None:
        resolver = self._route_of(message.resolver)
        if not isinstance(message.to, (Builtin, Promise, Target)):
            raise ProtocolError("a message is addressed to nothing of ours")
        result = Promise()
        if len(self._listeners) >= self._session.limits.answers:
            self._refuse(result, resolver, "answers")
            return
        if isinstance(message.to, Promise):
            result = message.to
        else:
            result.resolve(message.to)
        debt = _Debt(self, None, result, resolver)
        self._listeners.add(debt)
        result.watch(debt)

    def _route_of(self, resolver: object) -> Route:
        # Were anything else allowed, a peer could have us send what it likes to a third party.
        route = resolver.route if isinstance(resolver, Reference) else None
        if route is None or route.session is not self._session or route.label is not EXPORT:
            raise ProtocolError("a resolver is not an object of the sender's")
        return route

    def _refuse(self, result: Promise, resolver: Route | None, limit: str) -> None:
        refusal = LimitError(limit)
        result.resolve(None, refusal)
        if resolver is not None:
            self._session.outbound.tell(resolver, [BREAK, refusal.reason])

    def release_answer(self, position: int) -> None:
        self.answers.pop(position, None)
        self.answers_weight -= self._answer_weights.pop(position, 0)

    def start(self, target: Target, call: Call) -> None:
        if not self._session.closed:
            self._starting.append((target, call))
            if len(self._starting) == 1:
                self._session.tasks.start_soon(self._run_next, name="captp call")

    async def _run_next(self) -> None:
        session = self._session
        # New results would only pile up behind those that the peer has not read.
        while self._deferred or session.channel.backlog > session.limits.held_bytes // 4:
            await session.channel.wait_until_sent()
        if session.closed:
            return
        # Trio starts tasks in any order, so each call spawns the task for the next.
        target, call = self._starting.popleft()
        if self._starting:
            session.tasks.start_soon(self._run_next, name="captp call")
        try:
            value = await target.deliver(call.operand, session.peer)
        except Broken as error:
            call.result.resolve(None, broken_by(error.reason))
        except Exception as error:
            log.error("%s.deliver raised %s", type(target).__name__, type(error).__name__)
            call.result.resolve(None, Broken("internal-error"))
        else:
            call.result.resolve(value)

    def pay(self, debt: _Debt) -> None:
        if self._session.closed:
            return
        if self._burst > _BURST_WEIGHT:
            self._deferred.append(debt)
            return
        self._burst += self._settle(debt)
        if self._burst > _BURST_WEIGHT and not self._session.closed:
            self._session.tasks.start_soon(self._pay_deferred)

    async def _pay_deferred(self) -> None:
        # Many listeners to one large value cost the peer little and us a lot.
        while self._deferred:
            self._settle(self._deferred.popleft())
            await trio.lowlevel.checkpoint()
        self._burst = 0

    def _settle(self, debt: _Debt) -> int:
        (self._listeners if debt.call is None else self._calls).discard(debt)
        self.arguments_weight -= debt.weight
        result = debt.result.latest()
        weight = 0 if debt.resolver is None else self._reply(debt.resolver, result)
        if debt.answer is not None and self.answers.get(debt.answer) is debt.result:
            content = result.value if result.failure is None else result.failure.reason
            self._keep_answer(debt.answer, content, weight)
        return weight

    def _keep_answer(self, position: int, content: Any, weight: int) -> None:
        if isinstance(content, (Reference, Builtin, Target)):
            return
        most = self._session.limits.held_bytes
        weight = weight or _weigh(content, most)
        if self.answers_weight + weight > most:
            self.answers[position] = Promise.failed(LimitError("held_bytes"))
        else:
            self._answer_weights[position] = weight
            self.answers_weight += weight
            self._session.vat.warden.note_growth(weight)

    def _reply(self, resolver: Route, result: Promise) -> int:
        session = self._session
        if result.failure is None:
            args = [FULFILL, result.value]
        else:
            args = [
                BREAK,
                "disconnected" if isinstance(result.failure, Disconnected) else result.failure.reason,
            ]
        try:
            if session.channel.backlog > session.limits.held_bytes:
                raise LimitError("held_bytes")
            return session.outbound.tell(resolver, args)
        except LimitError as error:
            reason = error.reason
        except Exception as error:
            log.error("a result is not passable: %s", type(error).__name__)
            reason = "not-passable"
        session.outbound.tell(resolver, [BREAK, reason])
        return session.limits.message_bytes  # The most that the attempt can have cost.

    def close(self, ended: Disconnected) -> None:
        debts = [*self._calls, *self._listeners]
        for table in (self._calls, self._listeners, self._starting, self._deferred, self.answers):
            table.clear()
        self.arguments_weight = self.answers_weight = 0
        for debt in debts:
            debt.result.unwatch(debt)
            if debt.call is not None:
                if isinstance(debt.to, Promise):
                    debt.to.unwatch(debt.call)
                debt.result.resolve(None, ended)


def _weigh(value: Any, most: int) -> int:
    """Roughly what `value` would weigh as a message, counting no further than `most`."""
    weight, unseen = 0, [value]
    while unseen and weight <= most:
        item = unseen.pop()
        weight += VALUE_WEIGHT
        if isinstance(item, str | bytes):
            weight += len(item)
        elif isinstance(item, dict):
            unseen += [*item, *item.values()]
        elif isinstance(item, list | tuple):
            unseen += item
        elif isinstance(item, Record):
            unseen += [item.label, *item.fields]
        elif isinstance(item, Tagged):
            unseen += [item.tag, item.value]
    return weight
