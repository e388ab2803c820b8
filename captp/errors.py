"""The package's exceptions.

Text that a peer chose appears in a message only when it is a plain name, since it may echo a secret.
"""

import re
from collections.abc import Mapping
from typing import Any

_PLAIN_NAME = re.compile(r"[a-z_:-]{1,40}")
_LIMIT_PREFIX = "limit:"


def _describe(summary: str, reason: object) -> str:
    if isinstance(reason, str) and _PLAIN_NAME.fullmatch(reason):
        return f"{summary} ({reason})"
    return summary


class CapTPError(Exception):
    """The base of every error of this package."""


class Broken(CapTPError):
    """A promise broke. `reason` is any passable value; this package's own reasons are short strings."""

    def __init__(self, reason: Any) -> None:
        super().__init__(_describe("the promise is broken", reason))
        self.reason = reason


class LimitError(Broken):
    """A limit was passed, here or at the peer. `limit` names a field of `Limits`."""

    def __init__(self, limit: str) -> None:
        self.limit = limit
        self.reason = _LIMIT_PREFIX + limit
        CapTPError.__init__(self, _describe("a limit was exceeded", limit))


class Disconnected(CapTPError):
    """The session ended. A call that was in flight may or may not have run."""

    def __init__(self, reason: str) -> None:
        super().__init__(_describe("the session ended", reason))
        self.reason = reason


class ConnectFailed(CapTPError):
    """No session could be set up. `tried` says for each hint why it failed."""

    def __init__(self, message: str, tried: Mapping[str, str] | None = None) -> None:
        super().__init__(message)
        self.tried = dict(tried or {})


class WrongKey(ConnectFailed):
    """The server's key is not the designator that was dialled. Nothing was sent to it."""


class ProtocolError(CapTPError):
    """The peer broke the protocol. The text never quotes what it sent."""


def broken_by(reason: Any) -> Broken:
    """The exception for a reason, recognising refusals at a limit."""
    if isinstance(reason, str) and reason.startswith(_LIMIT_PREFIX):
        return LimitError(reason.removeprefix(_LIMIT_PREFIX))
    return Broken(reason)
