"""Results that cost a pass over a long history or a hub's links, kept for the next request.

Each key holds a space's name and a batch's id and number, so a later write makes it unreachable, never stale.
"""

import threading
from collections.abc import Hashable
from contextlib import suppress
from typing import Any

from cachetools import LRUCache

_BYTES = 64 * 2**20


class Memo:
    def __init__(self) -> None:
        self._kept = LRUCache[Hashable, tuple[Any, int]](_BYTES, getsizeof=lambda item: item[1])
        self._lock = threading.Lock()

    def get(self, key: Hashable) -> Any:
        with self._lock:
            return self._kept.get(key, (None, 0))[0]

    def put(self, key: Hashable, value: object, size: int) -> None:
        with self._lock, suppress(ValueError):  # too large to keep
            self._kept[key] = value, size

    def drop(self, key: Hashable) -> None:
        with self._lock:
            self._kept.pop(key, None)

    def clear(self) -> None:
        with self._lock:
            self._kept.clear()
