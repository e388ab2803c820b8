"""Third-party handoffs, as one session sees them.

A gifter deposits a reference with its exporter and sends the receiver a signed give. The receiver
countersigns the give and withdraws the reference on its own session with the exporter.
"""

import secrets
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import trio

from xm.captp.codec.certificates import GIVE, RECEIVE, Give, Receive, key_form, seal
from xm.captp.codec.messages import DEPOSIT_GIFT, WITHDRAW_GIFT
from xm.captp.codec.values import Descriptor, Record
from xm.captp.errors import Broken, ConnectFailed, Disconnected, LimitError, broken_by
from xm.captp.sessions.references import Builtin, Promise, RemoteObject, Target
from xm.captp.sessions.tables import Route

if TYPE_CHECKING:
    from xm.captp.sessions.session import Session

_GIFT_ID_BYTES = 32


@dataclass(slots=True)
class _Gift:
    """Half of an exchange: deposited and not yet claimed, or claimed and not yet deposited."""

    promise: Promise
    deposited: bool
    expires: float


class Handoffs:
    def __init__(self, session: "Session") -> None:
        self._session = session
        self._gifts: dict[bytes, _Gift] = {}
        self._redeeming = 0
        self._next_count = 0
        self._counts_used_below = 0
        self._counts_used: set[int] = set()

    # As the gifter. The peer is the exporter.

    def give_to(self, receiver: "Session") -> tuple[bytes, Descriptor]:
        session = self._session
        gift_id = secrets.token_bytes(_GIFT_ID_BYTES)
        fields = [
            key_form(receiver.peer_key),
            session.location.to_record(),
            session.id,
            session.side,
            gift_id,
        ]
        return gift_id, seal(Record(GIVE, fields), session.key, receiver.dialect.sort_encoded)

    def deposit_at_peer(self, gift: Route, gift_id: bytes) -> None:
        session = self._session
        session.outbound.tell(session.bootstrap.route, [DEPOSIT_GIFT, gift_id, gift.descriptor()])

    # As the receiver. The peer is the gifter.

    def redeem(self, give: Give) -> Promise:
        session = self._session
        if give.receiver_key != session.key.public_key:
            return Promise.failed(Broken("handoff-invalid"))
        if self._redeeming >= session.limits.gifts:
            return Promise.failed(LimitError("gifts"))
        if not session.vat.peer_may_send_us_to(give.exporter):
            return Promise.failed(Broken("handoff-refused"))
        promise = Promise()
        self._redeeming += 1
        # The gift stays good if this session ends, so the task belongs to the vat.
        session.vat.tasks.start_soon(self._redeem, give, promise)
        return promise

    async def _redeem(self, give: Give, promise: Promise) -> None:
        try:
            exporter = await self._session.vat.connect(give.exporter)
            count = exporter.handoffs._next_count
            exporter.handoffs._next_count += 1
            receive = Descriptor(RECEIVE, [exporter.id, exporter.side, count, give.signed.to_record()])
            promise.resolve(exporter.bootstrap.send(WITHDRAW_GIFT, seal(receive, self._session.key, False)))
        except ConnectFailed:
            promise.resolve(None, Broken("handoff-unreachable"))
        except LimitError as error:
            promise.resolve(None, broken_by(error.reason))
        finally:
            promise.resolve(None, Disconnected("closed"))  # Counts only if the vat closed in mid-dial.
            promise.watch(self._redeemed)

    def _redeemed(self, _: Promise) -> None:
        self._redeeming -= 1

    # As the exporter. The peer is the gifter in a deposit, and the receiver in a withdrawal.

    def deposit(self, gift_id: bytes, value: Any) -> bool:
        if len(gift_id) > 2 * _GIFT_ID_BYTES or not isinstance(
            value, (Promise, RemoteObject, Builtin, Target)
        ):
            raise Broken("bad-arguments")
        if self._session.is_stranger:
            raise Broken("handoff-invalid")  # It holds nothing of ours to give.
        self._meet(gift_id, depositing=True).resolve(value)
        return True

    def withdraw(self, receive: Receive) -> Promise:
        session, give = self._session, receive.give
        gifter = session.vat.sessions.find(give.session, give.gifter_side)
        if (
            gifter is None
            or (receive.session, receive.receiver_side) != (session.id, session.peer_side)
            or not give.signed.is_by(gifter.peer_key)
            or not receive.signed.is_by(give.receiver_key)
        ):
            raise Broken("handoff-invalid")
        self._use_count(receive.count)
        promise = gifter.handoffs._meet(give.gift_id, depositing=False)
        if not gifter.is_stranger:
            session.is_stranger = False
        return promise

    def _use_count(self, count: int) -> None:
        if count < self._counts_used_below or count in self._counts_used:
            raise Broken("handoff-replayed")
        self._counts_used.add(count)
        # To bound the set, counts that were skipped long ago are written off as used.
        if len(self._counts_used) > self._session.limits.gifts:
            oldest = min(self._counts_used)
            self._counts_used.remove(oldest)
            self._counts_used_below = oldest + 1

    def _meet(self, gift_id: bytes, depositing: bool) -> Promise:
        limits = self._session.limits
        gift = self._gifts.get(gift_id)
        if gift is None:
            if len(self._gifts) >= limits.gifts:
                raise LimitError("gifts")
            gift = self._gifts[gift_id] = _Gift(
                Promise(), depositing, trio.current_time() + limits.gift_seconds
            )
        elif gift.deposited == depositing:
            raise Broken("handoff-replayed")
        else:
            del self._gifts[gift_id]
        return gift.promise

    def expire(self, now: float) -> None:
        for gift_id in [gift_id for gift_id, gift in self._gifts.items() if gift.expires <= now]:
            if gift := self._gifts.pop(gift_id, None):
                gift.promise.resolve(None, LimitError("gift_seconds"))

    def close(self, ended: Disconnected) -> None:
        while self._gifts:
            self._gifts.popitem()[1].promise.resolve(None, ended)
