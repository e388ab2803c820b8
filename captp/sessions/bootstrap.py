"""The object at position 0 of every session, which serves fetches and handoffs, and hears of new hints.

One serves the whole vat and belongs to no session, so a peer that is handed it acts under its own name.
"""

import logging
from collections.abc import Callable
from typing import Any

from xm.captp.codec.certificates import Receive
from xm.captp.codec.messages import DEPOSIT_GIFT, FETCH, MOVED, WITHDRAW_GIFT
from xm.captp.errors import Broken
from xm.captp.netlayers.hints import hints_in
from xm.captp.sessions.handoffs import Handoffs
from xm.captp.sessions.references import Builtin, Origin, Target
from xm.captp.sessions.session import Session

log = logging.getLogger(__name__)

Fetch = Callable[[bytes, str], Any]


class Bootstrap(Builtin):
    def __init__(self, fetch: Fetch, handoffs: Handoffs, located: Callable[[Session], None]) -> None:
        self._located = located
        self._handoffs = handoffs
        self._fetch = fetch

    def receive(self, args: list[Any], origin: Origin) -> Any:
        caller = origin.session
        assert isinstance(caller, Session)
        match args:
            case [method, bytes(swiss)] if method == FETCH:
                return self._look_up(swiss, caller)
            case [method, bytes(gift_id), gift] if method == DEPOSIT_GIFT:
                return self._handoffs.deposit(caller, gift_id, gift)
            case [method, Receive() as receive] if method == WITHDRAW_GIFT:
                return self._handoffs.withdraw(caller, receive)
            case [method, dict(hints)] if method == MOVED and all(type(v) is str for v in hints.values()):
                caller.told = hints_in(hints)
                return self._located(caller)
        raise Broken("bad-arguments")

    def _look_up(self, swiss: bytes, caller: Session) -> Any:
        try:
            found = self._fetch(swiss, caller.peer)
        except Broken:
            raise
        except Exception as error:
            log.error("fetch raised %s", type(error).__name__)
            raise Broken("internal-error") from None
        caller.trust()
        if isinstance(found, Target):
            caller.share = found.share
        return found
