"""A view's index in memory: an array for each fact about its documents, by slot.

A slot is a document's position in the arrays. Slot 0 means "no neighbour", and is zero in every signal.
An index is only used inside `Index.using`, which holds its lock.
"""

import sqlite3
import threading
from collections import Counter
from collections.abc import Callable, Collection, Iterable
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from cachetools import LRUCache
from numpy.typing import NDArray

from xm.store.journal.database import transaction
from xm.store.journal.entity import encode
from xm.store.read.view import View
from xm.store.search.index_file import FACTS, IndexFile

T = TypeVar("T")
Floats = NDArray[np.float32]
Slots = NDArray[np.intp]
Flags = NDArray[np.bool_]
Vectors = NDArray[np.int8]
Postings = tuple[Slots, Floats]

# The weights of a document's neighbours in its session: the two before it, then the two after, nearest first.
WINDOW = (0.5, 0.25, 0.25, 0.25)

_LOADED_AT_ONCE = 10_000
_CACHED_FROM = 100
_CACHED_POSTINGS = 4_000_000
_PATCHED_AT_MOST = 2_000
_NO_POSTINGS = (np.zeros(0, np.intp), np.zeros(0, np.float32))


class Index:
    def __init__(self, path: Path, *, history: bool) -> None:
        self.file = IndexFile(path, history=history)
        self._lock = threading.Lock()
        self._clear("")

    def _clear(self, build: str) -> None:
        self._build, self._seq, self.size = build, -1, 1
        self._facts = np.zeros((len(FACTS), 1), np.int64)
        self.live: Flags = np.zeros(1, np.bool_)
        self._postings = LRUCache[str, Postings](_CACHED_POSTINGS, lambda found: len(found[0]))
        self.forget_vectors()
        self._derive(relink=True)

    def forget_vectors(self, embedder: str | None = None) -> None:
        self.embedder = embedder
        self._cached: dict[object, Any] = {}
        self._vectors: Vectors = np.zeros((0, 0), np.int8)
        self.norms: Floats = np.zeros(self.size, np.float32)
        # Slots below this have been looked up among the stored vectors.
        self.looked_up = 1

    def using(self, view: View, work: Callable[[], T]) -> T:
        """Do `work` with the index caught up to the view."""
        while not self._lock.acquire(timeout=0.1):
            view.check()

        def attempt() -> T:
            try:
                if self._seq < view.position[1]:
                    self.file.catch_up(view)
                    self._load()
                # One snapshot, which also spares each look-up its own file locks.
                with transaction(self.file.db):
                    return work()
            except sqlite3.DatabaseError:
                self._clear("")
                raise

        try:
            return self.file.with_repair(attempt)
        finally:
            self._lock.release()

    def column(self, name: str) -> NDArray[np.int64]:
        return self._facts[FACTS.index(name), : self.size]

    def _load(self) -> None:
        db = self.file.db
        with transaction(db):
            build, seq, _ = self.file.position()
            if build != self._build:
                self._clear(build)
            first = self.size
            (last,) = db.execute("SELECT coalesce(max(slot), 0) FROM documents").fetchone()
            self._facts = _with_room(self._facts.T, last + 1).T
            for start in range(first, last + 1, _LOADED_AT_ONCE):
                self._read_facts(start, min(start + _LOADED_AT_ONCE, last + 1))
            rows = db.execute("SELECT slot FROM documents WHERE gone > ? AND gone > 0", (self._seq,))
            gone = np.array([slot for (slot,) in rows], np.intp)
            self._patch_cache(first, last + 1 - first)
        self.size = last + 1
        self.live = np.concatenate([self.live, np.ones(self.size - first, np.bool_)])
        self.live[gone] = False
        self.norms = np.concatenate([self.norms, np.zeros(self.size - first, np.float32)])
        self._seq = seq
        self._derive(relink=bool(self.column("session")[first:].any() or self.column("session")[gone].any()))

    def _read_facts(self, start: int, stop: int) -> None:
        sql = "SELECT CAST(group_concat(facts, '') AS BLOB) FROM documents WHERE slot >= ? AND slot < ?"
        (data,) = self.file.db.execute(sql, (start, stop)).fetchone()
        if len(data or b"") != 8 * len(FACTS) * (stop - start):
            raise sqlite3.DatabaseError("the index lacks documents")
        self._facts[:, start:stop] = np.frombuffer(data, "<i8").reshape(-1, len(FACTS)).T

    def _patch_cache(self, first: int, count: int) -> None:
        """Add new documents to the cached postings. Otherwise common terms would be slow after a write."""
        if count > _PATCHED_AT_MOST or not self._postings:
            self._postings.clear()
            return
        additions: dict[str, list[tuple[int, int]]] = {}
        for slot, terms in self.file.db.execute("SELECT slot, terms FROM bodies WHERE slot >= ?", (first,)):
            for term, times in Counter(terms.split()).items():
                if term in self._postings:
                    additions.setdefault(term, []).append((slot, times))
        for term, pairs in additions.items():
            if old := self._postings.pop(term, None):
                slots, counts = zip(*pairs, strict=True)
                self._cache(term, np.append(old[0], slots), np.append(old[1], np.array(counts, np.float32)))

    def _cache(self, term: str, slots: Slots, counts: Floats) -> None:
        if _CACHED_FROM <= len(slots) <= _CACHED_POSTINGS:
            self._postings[term] = slots, counts

    def _derive(self, *, relink: bool) -> None:
        """Compute what does not depend on the question: lengths and, with `relink`, session neighbours."""
        if relink:
            sessions = self.column("session")
            members = np.flatnonzero(self.live & (sessions != 0))
            order = members[np.lexsort((self.column("entity")[members], sessions[members]))]
            adjacent = sessions[order[1:]] == sessions[order[:-1]]
            before, after = np.zeros(self.size, np.intp), np.zeros(self.size, np.intp)
            earlier, later = order[:-1][adjacent], order[1:][adjacent]
            before[later], after[earlier] = earlier, later
            self.near: tuple[Slots, ...] = (
                (before, before[before], after, after[after]) if adjacent.any() else ()
            )
        else:
            self.near = tuple(np.pad(each, (0, self.size - len(each))) for each in self.near)
        self.count = int(self.live.sum())
        self.lengths: Floats = np.where(self.live, self.column("length"), 0).astype(np.float32)
        self._cached = {}

    def cached(self, key: object, compute: Callable[[], T]) -> T:
        """The result of `compute`, cached until a document or a vector changes."""
        if key not in self._cached:
            self._cached[key] = compute()
        value: T = self._cached[key]
        return value

    def latest(self, name: str, question: object, compute: Callable[[], T]) -> T:
        """Like `cached`, for the last question only. A search asks before and after it is embedded."""
        last: dict[object, T] = self.cached(name, dict)
        if question not in last:
            last.clear()
            last[question] = compute()
        return last[question]

    def window(self, values: Floats) -> Floats:
        """Each document's value plus the weighted values of its neighbours."""
        total = values.copy()
        for weight, others in zip(WINDOW, self.near, strict=False):
            total += np.float32(weight) * values.take(others, mode="clip")  # skips the check of bounds
        return total

    def postings(self, terms: Collection[str]) -> dict[str, Postings]:
        """For each term, the live documents that hold it, in order, and how often."""
        found = {term: self._postings.get(term, _NO_POSTINGS) for term in terms}
        found |= self._read_postings([term for term in terms if found[term] is _NO_POSTINGS])
        if self.count == self.size - 1:
            return found
        live = {term: self.live[slots] for term, (slots, _) in found.items()}
        return {term: (slots[live[term]], counts[live[term]]) for term, (slots, counts) in found.items()}

    def holders(self, term: str) -> Slots:
        return self.postings([term])[term][0]

    def _read_postings(self, terms: list[str]) -> dict[str, Postings]:
        """In one statement, since opening the table costs more than reading a rare term."""
        sql = """SELECT term, group_concat(doc) FROM postings
                 WHERE term IN (SELECT value FROM json_each(?)) GROUP BY term"""
        found = {}
        for term, text in self.file.db.execute(sql, (encode(terms),)).fetchall() if terms else ():
            occurrences = np.fromstring(text, np.intp, sep=",")
            # A worker may have added documents that are not loaded yet.
            slots, counts = np.unique(occurrences[occurrences < self.size], return_counts=True)
            found[term] = slots, counts.astype(np.float32)
            self._cache(term, *found[term])
        return found

    def slots_of(self, entity_n: int) -> list[int]:
        rows = self.file.db.execute(
            "SELECT slot FROM documents WHERE entity = ? AND gone = 0 AND slot < ?", (entity_n, self.size)
        )
        return [slot for (slot,) in rows]

    def bodies(self, slots: Iterable[int]) -> dict[int, tuple[str, int, str]]:
        """The entity id, part and text of each slot whose document is still current."""
        sql = "SELECT slot, id, part, text FROM bodies WHERE slot IN (SELECT value FROM json_each(?))"
        return {
            slot: (id_, part, text)
            for slot, id_, part, text in self.file.db.execute(sql, (encode([int(s) for s in slots]),))
        }

    @property
    def vectors(self) -> Vectors:
        self._vectors = _with_room(self._vectors, self.size)
        return self._vectors[: self.size]

    @property
    def unembedded(self) -> Slots:
        return self.cached("unembedded", lambda: np.flatnonzero(self.live & (self.norms == 0)))

    def set_vectors(self, slots: Slots, vectors: Vectors) -> None:
        if vectors.shape[1] != self._vectors.shape[1]:
            self.norms[:] = 0
            self._vectors = np.zeros((self.size, vectors.shape[1]), np.int8)
        self._cached = {}
        self.vectors[slots] = vectors
        self.norms[slots] = np.maximum(np.linalg.norm(vectors.astype(np.float32), axis=1), 1)


def _with_room(array: NDArray[Any], rows: int) -> NDArray[Any]:
    """The array with at least `rows` rows. It grows by a quarter, so that few writes have to copy it."""
    if len(array) >= rows:
        return array
    grown = np.zeros_like(array, shape=(rows + rows // 4, array.shape[1]))
    grown[: len(array)] = array
    return grown
