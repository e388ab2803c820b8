"""The object at position 0 of every session."""

import logging
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from xm.captp.codec.certificates import Receive
from xm.captp.codec.messages import DEPOSIT_GIFT, FETCH, WITHDRAW_GIFT
from xm.captp.errors import Broken
from xm.captp.sessions.references import Builtin, Target

if TYPE_CHECKING:
    from xm.captp.sessions.session import Session

log = logging.getLogger(__name__)

Fetch = Callable[[bytes, str], Any]


def fetch_nothing(swiss: bytes, peer: str) -> Any:
    raise Broken("not-found")


class Bootstrap(Builtin):
    """It belongs to no session, so a peer that is handed it still acts under its own name."""

    def __init__(self, fetch: Fetch) -> None:
        self._fetch = fetch

    def receive(self, args: list[Any], origin: "Session") -> Any:
        match args:
            case [method, bytes(swiss)] if method == FETCH:
                return self._look_up(swiss, origin)
            case [method, bytes(gift_id), gift] if method == DEPOSIT_GIFT:
                return origin.handoffs.deposit(gift_id, gift)
            case [method, Receive() as receive] if method == WITHDRAW_GIFT:
                return origin.handoffs.withdraw(receive)
        raise Broken("bad-arguments")

    def _look_up(self, swiss: bytes, origin: "Session") -> Any:
        try:
            found = self._fetch(swiss, origin.peer)
        except Broken:
            raise
        except Exception as error:
            log.error("fetch raised %s", type(error).__name__)
            raise Broken("internal-error") from None
        origin.is_stranger = False
        if isinstance(found, Target):
            origin.share = found.share
        return found
