"""An Oxigraph store that holds exactly one view, so that no query text can reach beyond it.

A replica is private to its worker and follows the change feed. A small one lives in memory. A large
one starts as a hard-link copy of the view's latest checkpoint, and publishes a new checkpoint when it
has moved far ahead. Checkpoints are never opened in place, so killing a worker damages nothing.
"""

import os
import shutil
import sys
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from pyoxigraph import RdfFormat, Store

from xm.store.journal.ids import new_id
from xm.store.journal.space import make_room_for
from xm.store.rdf.checkpoints import CHECKSUM, is_intact, seal
from xm.store.rdf.mapping import as_nquads, current_triples, history_quads, stored_quads
from xm.store.read.view import View

# Replaying this many entities costs about as much as opening a store on disk.
SMALL = 1_000
_CHARACTERS_A_LOAD = 24_000_000
_LOADS_AT_ONCE = 2
_WORTH_REPORTING = 10_000


def load(store: Store, texts: Iterator[str], *, in_bulk: bool) -> None:
    """Add N-Quads in pieces, since the engine holds all of one load in memory."""
    if not in_bulk:
        for piece in _pieces(texts):
            store.load(piece, RdfFormat.N_QUADS, lenient=True)
        return
    # The engine takes one piece while this thread spells out the next.
    with ThreadPoolExecutor(_LOADS_AT_ONCE) as threads:
        loads = deque[Future[None]]()
        for piece in _pieces(texts):
            if len(loads) == _LOADS_AT_ONCE:
                loads.popleft().result()
            loads.append(threads.submit(store.bulk_load, piece, RdfFormat.N_QUADS, lenient=True))
        for each in loads:
            each.result()


def _pieces(texts: Iterator[str]) -> Iterator[bytes]:
    piece, size = [], 0
    for text in texts:
        piece.append(text)
        if (size := size + len(text)) > _CHARACTERS_A_LOAD:
            yield "".join(piece).encode()
            piece, size = [], 0
    if size:
        yield "".join(piece).encode()


class Replica:
    def __init__(self, view: View, checkpoints: Path, scratch: Path, *, history: bool) -> None:
        """`checkpoints` is the path of the view's checkpoints, less their sequence number."""
        self._checkpoints = checkpoints
        self._history = history
        self._folder = scratch / new_id()
        self._seq = -1
        self._unsaved = 0
        self._in_memory = view.backlog(-1, SMALL) < SMALL
        self.store = Store() if self._in_memory else self._open_on_disk(view)

    def serves(self, view: View) -> bool:
        """Whether catching up with the view is cheaper than building a new replica."""
        if view.position[1] == self._seq:
            return True
        if self._in_memory:
            # An in-memory store does not free what is removed from it.
            return self._unsaved + view.backlog(self._seq, 4 * SMALL) < 4 * SMALL
        return view.backlog(self._seq, SMALL) < SMALL or self._latest(view) <= self._seq

    def catch_up(self, view: View, progress: Callable[[float], None] | None = None) -> None:
        _, seq = view.position
        if seq == self._seq:
            return
        for entity in view.outdated_since(self._seq):
            for quad in stored_quads(self.store, view, entity):
                self.store.remove(quad)
        in_bulk = not self._in_memory and view.backlog(self._seq, SMALL) >= SMALL
        load(self.store, self._texts(view, progress), in_bulk=in_bulk)
        self._seq = seq
        if self._unsaved >= SMALL and not self._in_memory and view.as_of is None:
            self._save()

    def close(self) -> None:
        del self.store
        shutil.rmtree(self._folder, ignore_errors=True)

    def _texts(self, view: View, progress: Callable[[float], None] | None) -> Iterator[str]:
        total = view.backlog(self._seq, sys.maxsize) if progress else 0
        for done, entity in enumerate(view.changed_since(self._seq)):
            if progress and total >= _WORTH_REPORTING and done % SMALL == 0:
                progress(done / total)
            self._unsaved += 1
            yield as_nquads(current_triples(view, entity))
            if self._history:
                yield from (as_nquads([quad]) for quad in history_quads(view, entity))

    def _saved(self) -> dict[int, Path]:
        paths = self._checkpoints.parent.glob(f"{self._checkpoints.name}.*")
        return {int(path.suffix[1:]): path for path in paths}

    def _latest(self, view: View) -> int:
        """The sequence number of the latest checkpoint that is not ahead of the view, or -1."""
        return max((seq for seq in self._saved() if seq <= view.position[1]), default=-1)

    def _open_on_disk(self, view: View) -> Store:
        if (seq := self._latest(view)) >= 0:
            checkpoint = f"{self._checkpoints}.{seq}"
            with suppress(OSError, RuntimeError):
                shutil.copytree(checkpoint, self._folder, copy_function=_share)
                if is_intact(self._folder):
                    (self._folder / CHECKSUM).unlink()
                    store = Store(self._folder)
                    self._seq = seq
                    return store
            # Damaged, or replaced meanwhile: the journal has everything.
            shutil.rmtree(self._folder, ignore_errors=True)
            shutil.rmtree(checkpoint, ignore_errors=True)
        return Store(self._folder)

    def _save(self) -> None:
        unfinished = self._folder.with_name(new_id())
        make_room_for(self._checkpoints)
        self.store.backup(unfinished)
        seal(unfinished)
        with suppress(OSError):  # another worker was first
            unfinished.rename(f"{self._checkpoints}.{self._seq}")
        for path in (unfinished, *(path for _, path in sorted(self._saved().items())[:-1])):
            shutil.rmtree(path, ignore_errors=True)
        self._unsaved = 0


def _share(source: str, target: str) -> None:
    """RocksDB never changes a table file, so copies can share it."""
    (os.link if source.endswith(".sst") else shutil.copy)(source, target)
