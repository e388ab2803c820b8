"""The indexes that the daemon keeps in memory, and the views that wait for embeddings."""

import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import trio

from xm.node.core.capabilities.tree import Capability
from xm.store.journal.fairness import to_evict
from xm.store.journal.space import Space
from xm.store.read.view import View

if TYPE_CHECKING:
    from xm.store.search.index import Index

# Many stay open while they are small, or capabilities that take turns would evict each other's.
_OPEN, _DOCUMENTS = 64, 400_000
_OPEN_WHATEVER_THEIR_SIZE = 12
_IDLE_SECONDS = 900


class IndexCache:
    def __init__(self) -> None:
        # Each with when it was last used, and by which link. The oldest comes first.
        self._open: dict[Path, tuple[Index, float, str]] = {}
        self._lock = threading.Lock()
        # For each link: a space's id, the capability whose view it is, and whether it is of transitions.
        self.wanted: dict[str, dict[tuple[str, str, bool], None]] = {}
        # The ids of the spaces that have a few changes to embed.
        self.behind: set[str] = set()
        self.wake = trio.Event()
        # Held for a batch, so that two who embed one view do not do the same work.
        self.embedding = trio.Lock()

    def index_of(self, space: Space, view: View, branch: str, *, history: bool) -> "Index":
        # Only here, so that a daemon that never searches never loads NumPy.
        from xm.store.search.files.index_file import index_path
        from xm.store.search.index import Index

        path = index_path(space, view, history=history)
        with self._lock:
            index = self._open.pop(path)[0] if path in self._open else Index(path, history=history)
            self._open[path] = (index, time.monotonic(), branch)
            while len(self._open) > _OPEN_WHATEVER_THEIR_SIZE and self._is_full():
                del self._open[to_evict({path: user for path, (_, _, user) in self._open.items()})]
        return index

    def _is_full(self) -> bool:
        documents = sum(index.size for index, _, _ in self._open.values())
        return len(self._open) > _OPEN or documents > _DOCUMENTS

    def want(self, space: Space, capability: Capability, *, history: bool = False) -> None:
        self.wanted.setdefault(capability.branch, {})[space.id, capability.id, history] = None
        self.wake.set()

    def forget_ended(self, has_ended: Callable[[str], bool]) -> None:
        """Drop the indexes that were last used under a share link that has ended."""
        with self._lock:
            self._open = {path: entry for path, entry in self._open.items() if not has_ended(entry[2])}

    def forget(self, space: Space | None = None) -> None:
        """Drop the indexes of a space or, without one, those that have long been idle."""
        with self._lock:
            for path, (_, used, _) in list(self._open.items()):
                if path.is_relative_to(space.folder) if space else time.monotonic() - used > _IDLE_SECONDS:
                    del self._open[path]
