"""Who is signed in to the console. Nothing here is stored, so a restart signs everyone out."""

import secrets
from dataclasses import dataclass, field
from hashlib import sha256

import trio

from xm.node.core.capabilities.tree import Capability

TICKET_SECONDS = 5 * 60
SESSION_SECONDS = 12 * 3600
_MOST = 100


@dataclass(frozen=True)
class Visitor:
    """With a `remote` link or peer, every request goes to that node, and none to this one."""

    capability: Capability
    remote: str | None = field(default=None, repr=False)


@dataclass(frozen=True)
class _Pass:
    visitor: Visitor
    until: float


class Passes:
    """Random secrets that each stand for a visitor, for a while. Past `_MOST`, the oldest ends."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        # By digest, so that a look-up's time tells nothing of a secret.
        self._passes: dict[bytes, _Pass] = {}

    def issue(self, visitor: Visitor) -> str:
        if len(self._passes) >= _MOST:
            del self._passes[next(iter(self._passes))]
        secret = secrets.token_urlsafe()
        self._passes[_digest(secret)] = _Pass(visitor, trio.current_time() + self._seconds)
        return secret

    def find(self, secret: str) -> Visitor | None:
        found = self._passes.get(_digest(secret))
        return found.visitor if found and trio.current_time() < found.until else None

    def take(self, secret: str) -> Visitor | None:
        """Like `find`, and it never works again."""
        visitor = self.find(secret)
        self._passes.pop(_digest(secret), None)
        return visitor


def _digest(secret: str) -> bytes:
    return sha256(secret.encode(errors="replace")).digest()


class SignIns:
    """A ticket works once, and is exchanged for a session."""

    def __init__(self) -> None:
        self.tickets = Passes(TICKET_SECONDS)
        self.end_sessions()

    def end_sessions(self) -> None:
        self.sessions = Passes(SESSION_SECONDS)
