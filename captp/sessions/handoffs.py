"""Third-party handoffs, as their receiver and their exporter. `outbound.py` plays the gifter.

A gifter deposits a reference with its exporter and sends the receiver a signed give. The receiver
countersigns the give and withdraws the reference on its own session with the exporter.

A gift goes only to the holder of the key that the gifter named. A give makes us dial only where the
vat's policy allows, and never ourselves.
"""

import logging
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

import trio

from xm.captp.codec.certificates import RECEIVE, Give, Receive, seal
from xm.captp.codec.location import Location
from xm.captp.codec.messages import GIFT_ID_BYTES, WITHDRAW_GIFT
from xm.captp.codec.values import Descriptor
from xm.captp.errors import Broken, ConnectFailed, Disconnected, LimitError, broken_by
from xm.captp.sessions.references import Builtin, Promise, Reference, Target
from xm.captp.sessions.registry import Registry
from xm.captp.sessions.session import Session

log = logging.getLogger(__name__)

DialPolicy = Callable[[Location], bool]


@dataclass
class Handoffs:
    sessions: Registry
    tasks: trio.Nursery  # The vat's, because a gift stays good when the gifter's session ends.
    connect: Callable[[Location], Awaitable[Session]]
    may_dial: DialPolicy

    def redeem(self, gifter: Session, give: Give) -> Promise:
        """As the receiver: a promise for the reference that `give` stands for."""
        if give.receiver_key != gifter.key.public_key:
            return Promise.failed(Broken("handoff-invalid"))
        if gifter.gifts.redeeming >= gifter.limits.gifts:
            return Promise.failed(LimitError("gifts"))
        if not self._is_allowed(give.exporter):
            return Promise.failed(Broken("handoff-refused"))
        promise = Promise()
        gifter.gifts.redeeming += 1
        self.tasks.start_soon(self._redeem, gifter, give, promise)
        return promise

    def _is_allowed(self, exporter: Location) -> bool:
        try:
            # On a session with ourselves, calls on the gift would run under our own name.
            return exporter.designator != self.sessions.own_designator and self.may_dial(exporter)
        except Exception as error:
            log.error("may_dial raised %s", type(error).__name__)
            return False

    async def _redeem(self, gifter: Session, give: Give, promise: Promise) -> None:
        def redeemed(_: Promise) -> None:
            gifter.gifts.redeeming -= 1

        try:
            exporter = await self.connect(give.exporter)
            count = exporter.gifts.next_count
            exporter.gifts.next_count += 1
            receive = Descriptor(RECEIVE, [exporter.id, exporter.side, count, give.signed.to_record()])
            promise.resolve(exporter.bootstrap.send(WITHDRAW_GIFT, seal(receive, gifter.key, False)))
        except ConnectFailed:
            promise.resolve(None, Broken("handoff-unreachable"))
        except LimitError as error:
            promise.resolve(None, broken_by(error.reason))
        finally:
            promise.resolve(None, Disconnected("closed"))  # Has an effect only if the vat closed mid-dial.
            promise.watch(redeemed)

    def deposit(self, gifter: Session, gift_id: bytes, value: Any) -> bool:
        """As the exporter: keep `value` for whoever the gifter names."""
        if len(gift_id) > 2 * GIFT_ID_BYTES or not isinstance(value, (Reference, Builtin, Target)):
            raise Broken("bad-arguments")
        if gifter.is_stranger:
            raise Broken("handoff-invalid")  # It holds nothing of ours to give.
        gifter.gifts.match(gift_id, depositing=True).resolve(value)
        return True

    def withdraw(self, receiver: Session, receive: Receive) -> Promise:
        """As the exporter: a promise for the gift, if both signatures are good."""
        give = receive.give
        gifter = self.sessions.find(give.session, give.gifter_side)
        if (
            gifter is None
            or (receive.session, receive.receiver_side) != (receiver.id, receiver.peer_side)
            or not give.signed.is_by(gifter.peer_key)
            or not receive.signed.is_by(give.receiver_key)
        ):
            raise Broken("handoff-invalid")
        receiver.gifts.use_count(receive.count)
        promise = gifter.gifts.match(give.gift_id, depositing=False)
        if not gifter.is_stranger:
            receiver.trust()
        return promise
