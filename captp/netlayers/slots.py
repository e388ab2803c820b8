"""Bounds on the connections of which nothing is known yet."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

import trio


class Slots:
    """Each is held for a limited time. When none is free, the busiest address loses its oldest."""

    def __init__(self, most: int, seconds: float) -> None:
        self._most, self._seconds = most, seconds
        self._held: dict[trio.CancelScope, str] = {}  # The address of each, oldest first.

    @contextmanager
    def hold(self, address: str) -> Iterator[None]:
        """The body is cancelled, silently, when it loses its slot."""
        if len(self._held) >= self._most:
            ((busiest, _),) = Counter(self._held.values()).most_common(1)
            oldest = next(scope for scope, other in self._held.items() if other == busiest)
            oldest.cancel()
            del self._held[oldest]
        with trio.move_on_after(self._seconds) as scope:
            self._held[scope] = address
            try:
                yield
            finally:
                self._held.pop(scope, None)
