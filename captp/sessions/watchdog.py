"""Enforces the limits on time and memory from one task, so that no message pays for a timer.

A limit may therefore be passed until the next check, which comes early when sessions grow quickly.
"""

from collections.abc import Iterable

import trio

from xm.captp.errors import LimitError
from xm.captp.limits import Limits
from xm.captp.sessions.registry import Registry
from xm.captp.sessions.session import Session


class Watchdog:
    def __init__(self, sessions: Registry, limits: Limits) -> None:
        self._sessions = sessions
        self._limits = limits
        self._growth = 0
        self._growth_per_check = min(limits.total_bytes // 64, limits.held_bytes // 4)
        self._woken = trio.Event()

    def note_growth(self, size: int) -> None:
        """Brings the next check forward once sessions have taken on enough memory."""
        self._growth += size
        if self._growth >= self._growth_per_check:
            self._woken.set()

    async def run(self) -> None:
        while True:
            with trio.move_on_after(min(self._limits.stall_seconds, self._limits.gift_seconds) / 4):
                await self._woken.wait()
            self._growth, self._woken = 0, trio.Event()
            self._check(trio.current_time())

    def _check(self, now: float) -> None:
        for session in self._sessions:
            session.enforce_limits(now)
        parties: dict[object, list[Session]] = {}
        for session in self._sessions:
            parties.setdefault(session.party, []).append(session)
        for sessions in parties.values():
            # A session on its own has the limits of a session.
            if len(sessions) > 1:
                _close_heaviest(sessions, self._limits.share_bytes, "share_bytes")
        _close_heaviest(self._sessions, self._limits.total_bytes, "total_bytes")


def _close_heaviest(sessions: Iterable[Session], most: int, limit: str) -> None:
    weights = {session: session.weight for session in sessions}
    while sum(weights.values()) > most:
        heaviest = max(weights, key=weights.__getitem__)
        del weights[heaviest]
        heaviest.close(LimitError(limit).reason)
