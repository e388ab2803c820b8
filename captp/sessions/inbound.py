"""What a peer asks of us: running its calls, keeping their answers and replying, all within its limits.

Calls start in the order in which they arrived, and run concurrently. A reply goes only to a resolver that
this peer exported. An unexpected exception reaches the peer as `internal-error`, without its text.
"""

import logging
from collections import deque
from dataclasses import dataclass
from typing import Any

import trio

from xm.captp.codec.messages import BREAK, EXPORT, FULFILL, Listen, Request
from xm.captp.codec.values import Record, Tagged
from xm.captp.errors import Broken, Disconnected, LimitError, ProtocolError, broken_by
from xm.captp.limits import MIB, VALUE_WEIGHT
from xm.captp.sessions.outbound import Claim, Outbound
from xm.captp.sessions.references import Builtin, Call, Promise, Reference, Target
from xm.captp.sessions.state import SessionState

log = logging.getLogger(__name__)

_BURST_WEIGHT = MIB // 4  # How much is replied before other tasks get a turn.


@dataclass(slots=True, eq=False, repr=False)
class _Reply:
    """A reply that we have yet to send, to a call or a listener. It is called when the result is ready."""

    inbound: "Inbound"
    to: Any
    result: Promise
    resolver: Claim | None
    call: Call | None = None
    answer: int | None = None
    weight: int = 0

    def __call__(self, _: Promise) -> None:
        self.inbound.reply_soon(self)


class Inbound:
    def __init__(self, session: SessionState, outbound: Outbound) -> None:
        self.session = session
        self._outbound = outbound
        self.answers: dict[int, Promise] = {}
        self._answer_weights: dict[int, int] = {}
        self._calls: set[_Reply] = set()
        self._listeners: set[_Reply] = set()
        self._starting: deque[tuple[Target, Call]] = deque()
        self._deferred: deque[_Reply] = deque()
        self._burst = 0
        self.arguments_weight = 0
        self.answers_weight = 0

    @property
    def is_busy(self) -> bool:
        """Whether the peer waits for a reply."""
        return bool(self._calls or self._listeners or self._deferred)

    def request(self, request: Request, weight: int) -> None:
        limits, to = self.session.limits, request.to
        if not isinstance(to, (Builtin, Promise, Target)):
            raise ProtocolError("a message is addressed to nothing of ours")
        resolver = None if request.resolver is False else self._route_of(request.resolver)
        if resolver is None and request.answer is None and isinstance(to, Builtin):
            # Replies take this path. They free resources, so no limit may hold them up.
            try:
                to.receive(request.operand, self)
            except Broken:
                log.debug("a message with no resolver was refused")
            return
        call = Call(request.op, request.operand, self)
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
            reply = _Reply(self, to, call.result, resolver, call, request.answer, weight)
            self._calls.add(reply)
            self.arguments_weight += weight
            call.result.watch(reply)
            call(to)

    def listen(self, message: Listen) -> None:
        resolver = self._route_of(message.resolver)
        if not isinstance(message.to, (Builtin, Promise, Target)):
            raise ProtocolError("a message is addressed to nothing of ours")
        result = Promise()
        if len(self._listeners) >= self.session.limits.answers:
            self._refuse(result, resolver, "answers")
            return
        if isinstance(message.to, Promise):
            result = message.to
        else:
            result.resolve(message.to)
        reply = _Reply(self, None, result, resolver)
        self._listeners.add(reply)
        result.watch(reply)

    def _route_of(self, resolver: object) -> Claim:
        # Were anything else allowed, a peer could have us send what it likes to a third party.
        route = resolver.route if isinstance(resolver, Reference) else None
        if not isinstance(route, Claim) or route.session is not self.session or route.label is not EXPORT:
            raise ProtocolError("a resolver is not an object of the sender's")
        return route

    def _refuse(self, result: Promise, resolver: Claim | None, limit: str) -> None:
        refusal = LimitError(limit)
        result.resolve(None, refusal)
        if resolver is not None:
            self._outbound.tell(resolver, [BREAK, refusal.reason])

    def release_answer(self, position: int) -> None:
        self.answers.pop(position, None)
        self.answers_weight -= self._answer_weights.pop(position, 0)

    def start(self, target: Target, call: Call) -> None:
        if not self.session.closed:
            self._starting.append((target, call))
            if len(self._starting) == 1:
                self.session.tasks.start_soon(self._run_next, name="captp call")

    async def _run_next(self) -> None:
        session = self.session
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

    def reply_soon(self, reply: _Reply) -> None:
        if self.session.closed:
            return
        if self._burst > _BURST_WEIGHT:
            self._deferred.append(reply)
            return
        self._burst += self._settle(reply)
        if self._burst > _BURST_WEIGHT and not self.session.closed:
            self.session.tasks.start_soon(self._reply_deferred)

    async def _reply_deferred(self) -> None:
        # A peer can cheaply ask for one large value many times, so other tasks get a turn after each reply.
        while self._deferred:
            self._settle(self._deferred.popleft())
            await trio.lowlevel.checkpoint()
        self._burst = 0

    def _settle(self, reply: _Reply) -> int:
        (self._listeners if reply.call is None else self._calls).discard(reply)
        self.arguments_weight -= reply.weight
        result = reply.result.latest()
        weight = 0 if reply.resolver is None else self._send_result(reply.resolver, result)
        if reply.answer is not None and self.answers.get(reply.answer) is reply.result:
            content = result.value if result.failure is None else result.failure.reason
            self._keep_answer(reply.answer, content, weight)
        return weight

    def _keep_answer(self, position: int, content: Any, weight: int) -> None:
        if isinstance(content, (Reference, Builtin, Target)):
            return
        most = self.session.limits.held_bytes
        weight = weight or _weigh(content, most)
        if self.answers_weight + weight > most:
            self.answers[position] = Promise.failed(LimitError("held_bytes"))
        else:
            self._answer_weights[position] = weight
            self.answers_weight += weight
            self.session.note_growth(weight)

    def _send_result(self, resolver: Claim, result: Promise) -> int:
        session = self.session
        if result.failure is None:
            args = [FULFILL, result.value]
        else:
            is_cut_off = isinstance(result.failure, Disconnected)
            args = [BREAK, "disconnected" if is_cut_off else result.failure.reason]
        try:
            if session.channel.backlog > session.limits.held_bytes:
                raise LimitError("held_bytes")
            return self._outbound.tell(resolver, args)
        except LimitError as error:
            reason = error.reason
        except Exception as error:
            log.error("a result is not passable: %s", type(error).__name__)
            reason = "not-passable"
        self._outbound.tell(resolver, [BREAK, reason])
        return session.limits.message_bytes  # The most that the attempt can have cost.

    def close(self, ended: Disconnected) -> None:
        replies = [*self._calls, *self._listeners]
        for table in (self._calls, self._listeners, self._starting, self._deferred, self.answers):
            table.clear()
        self.arguments_weight = self.answers_weight = 0
        for reply in replies:
            reply.result.unwatch(reply)
            if reply.call is not None:
                if isinstance(reply.to, Promise):
                    reply.to.unwatch(reply.call)
                reply.result.resolve(None, ended)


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
