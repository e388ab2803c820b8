"""The pauses between tries of something that keeps failing."""

import random

import trio

from xm.errors import Unreachable, XmError

# The network may be back at any moment, and a failed dial costs nobody much.
_LONGEST_WHILE_UNREACHABLE = 3


class Backoff:
    """Each pause is twice the last. They vary, so that nodes which failed together do not retry together."""

    def __init__(self, first: float, longest: float) -> None:
        self._first = self._pause = first
        self._longest = longest

    def reset(self) -> None:
        self._pause = self._first

    async def wait(self, error: XmError | None = None, *, at_least: float = 0) -> None:
        if isinstance(error, Unreachable):
            self._pause = min(self._pause, _LONGEST_WHILE_UNREACHABLE)
        await trio.sleep(max(self._pause, at_least) * random.uniform(0.5, 1))
        self._pause = min(2 * self._pause, self._longest)
