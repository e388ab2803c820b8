"""One session's open handoffs. `handoffs.py` carries them out.

A deposit and its withdrawal may arrive in either order, and are matched once. A withdrawal's count is
accepted once. Each table here holds at most `limits.gifts` entries.
"""

from typing import NamedTuple

import trio

from xm.captp.errors import Broken, Disconnected, LimitError
from xm.captp.limits import Limits
from xm.captp.sessions.references import Promise


class _Gift(NamedTuple):
    """Deposited and not yet claimed, or claimed and not yet deposited."""

    promise: Promise
    deposited: bool
    expires: float


class Gifts:
    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._waiting: dict[bytes, _Gift] = {}
        self._counts_used_below = 0
        self._counts_used: set[int] = set()
        self.redeeming = 0  # Gifts from the peer that we are still fetching from their exporters.
        self.next_count = 0  # For our next withdrawal from the peer.

    def use_count(self, count: int) -> None:
        if count < self._counts_used_below or count in self._counts_used:
            raise Broken("handoff-replayed")
        self._counts_used.add(count)
        # To bound the set, counts that were skipped long ago are treated as used.
        if len(self._counts_used) > self._limits.gifts:
            oldest = min(self._counts_used)
            self._counts_used.remove(oldest)
            self._counts_used_below = oldest + 1

    def match(self, gift_id: bytes, depositing: bool) -> Promise:
        """The promise that the deposit and the withdrawal of one gift share."""
        gift = self._waiting.get(gift_id)
        if gift is None:
            if len(self._waiting) >= self._limits.gifts:
                raise LimitError("gifts")
            expires = trio.current_time() + self._limits.gift_seconds
            gift = self._waiting[gift_id] = _Gift(Promise(), depositing, expires)
        elif gift.deposited == depositing:
            raise Broken("handoff-replayed")
        else:
            del self._waiting[gift_id]
        return gift.promise

    def expire(self, now: float) -> None:
        for gift_id in [gift_id for gift_id, gift in self._waiting.items() if gift.expires <= now]:
            if gift := self._waiting.pop(gift_id, None):
                gift.promise.resolve(None, LimitError("gift_seconds"))

    def close(self, ended: Disconnected) -> None:
        while self._waiting:
            self._waiting.popitem()[1].promise.resolve(None, ended)
