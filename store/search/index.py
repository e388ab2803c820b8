"""A view's index in memory: an array for each fact about its documents, by slot.

A slot is a document's position in the arrays. Slot 0 means "no neighbour", and is zero in every signal.
An index is only used inside `Index.using`, which holds its lock. A slot may change between two uses.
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
from xm.store.search.documents import Trait
from xm.store.search.files.index_file import IndexFile
from xm.store.search.files.index_rows import FACTS, digest_of

T = TypeVar("T")
Floats = NDArray[np.float32]
Slots = NDArray[np.intp]
Flags = NDArray[np.bool_]
Vectors = NDArray[np.int8]
Bits = NDArray[np.uint64]
Postings = tuple[Slots, Floats]

# The weights of a document's neighbours in its session: the two before it, then the two after, nearest first.
WINDOW = (0.5, 0.25, 0.25, 0.25)

_LOADED_AT_ONCE = 10_000
# In postings. An entry of the cache itself takes as much room as 30.
_CACHED_POSTINGS, _AN_ENTRY = 4_000_000, 30
_PATCHED_AT_MOST = 2_000
NO_POSTINGS = (np.zeros(0, np.intp), np.zeros(0, np.float32))


class Index:
    def __init__(self, path: Path, *, history: bool) -> None:
        self.file = IndexFile(path, history=history)
        self._lock = threading.Lock()
        self.near: tuple[Slots, ...] = ()
        self.turns: tuple[Slots, ...] = ()
        self._clear("")

    def _clear(self, build: str) -> None:
        self._build, self._seq, self.size = build, -1, 1
        self._facts = np.zeros((len(FACTS), 1), np.int64)
        self.live: Flags = np.zeros(1, np.bool_)
        self._postings = LRUCache[str, Postings](_CACHED_POSTINGS, lambda found: len(found[0]) + _AN_ENTRY)
        self.forget_vectors()
        self._derive(relink=True)

    def forget_vectors(self, embedder: str | None = None) -> None:
        self.embedder = embedder
        self._cached: dict[object, Any] = {}
        self._vectors: Vectors = np.zeros((0, 0), np.int8)
        self._signs: Bits = np.zeros((0, 0), np.uint64)
        self.norms: Floats = np.zeros(self.size, np.float32)
        # Slots below this have been looked up among the stored vectors.
        self.looked_up = 1

    def using(self, view: View, work: Callable[[], T]) -> T:
        """Do `work` with the index caught up to the view."""
        while not self._lock.acquire(timeout=0.1):
            view.check()

        def attempt() -> T:
            try:
                if is_behind := self._seq < view.position[1]:
                    self.file.catch_up(view)
                # One snapshot, which also spares each look-up its own file locks.
                with transaction(self.file.db):
                    build, seq, _ = self.file.position()
                    # A worker may have rebuilt the file, which gives its documents other slots.
                    if is_behind or build != self._build:
                        self._load(build, seq)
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

    def having(self, trait: Trait) -> Flags:
        traits = self.cached("traits", lambda: self.column("traits").astype(np.uint8) * self.live)
        return self.cached(trait, lambda: (traits & trait.value).astype(np.bool_))

    @property
    def has_long_records(self) -> bool:
        return self.cached("has long records", lambda: bool(self.column("part").any()))

    @property
    def firsts(self) -> Slots:
        """For each document, the first one of its record. A record's documents have consecutive slots."""
        return self.cached("firsts", lambda: np.arange(self.size) - self.column("part"))

    def one_a_record(self, slots: Slots) -> Slots:
        """Of each record's documents, only the one that comes first in `slots`."""
        return slots[np.sort(np.unique(self.column("entity")[slots], return_index=True)[1])]

    def _load(self, build: str, seq: int) -> None:
        if build != self._build:
            self._clear(build)
        db, first = self.file.db, self.size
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
        if len(slots) + _AN_ENTRY <= _CACHED_POSTINGS:
            self._postings[term] = slots, counts

    def _derive(self, *, relink: bool) -> None:
        """Compute what does not depend on the question: lengths and, with `relink`, session neighbours."""
        if relink:
            self._link()
        else:
            self.near, self.turns = (
                tuple(np.pad(each, (0, self.size - len(each))) for each in arrays)
                for arrays in (self.near, self.turns)
            )
        self.count = int(self.live.sum())
        self.lengths: Floats = np.where(self.live, self.column("length"), 0).astype(np.float32)
        self._cached = {}

    def _link(self) -> None:
        """`turns` lead to the document before and the one after. `near` is the `WINDOW` among short records.

        A long turn says for itself what it is about, and its many words would drown those of a short one.
        """
        sessions, parts = self.column("session"), self.column("part")
        members = np.flatnonzero(self.live & (sessions != 0))
        order = members[np.lexsort((self.column("entity")[members], sessions[members]))]
        is_short = ((parts == 0) & (np.append(parts[1:], 0) == 0))[order]

        def sides(adjacent: Flags) -> tuple[Slots, ...]:
            before, after = np.zeros(self.size, np.intp), np.zeros(self.size, np.intp)
            earlier, later = order[:-1][adjacent], order[1:][adjacent]
            before[later], after[earlier] = earlier, later
            return (before, after) if len(earlier) else ()

        together = sessions[order[1:]] == sessions[order[:-1]]
        self.turns = sides(together)
        short = sides(together & is_short[1:] & is_short[:-1])
        self.near = tuple(each for side in short for each in (side, side[side]))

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
        found = {term: self._postings.get(term, NO_POSTINGS) for term in terms}
        found |= self._read_postings([term for term in terms if found[term] is NO_POSTINGS])
        if self.count == self.size - 1:
            return found
        live = {term: self.live[slots] for term, (slots, _) in found.items()}
        return {term: (slots[live[term]], counts[live[term]]) for term, (slots, counts) in found.items()}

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

    def within(self, facet: str, low: float, high: float) -> Slots:
        """The first documents of the records that have, or had, such an amount."""
        sql = "SELECT group_concat(slot) FROM amounts WHERE facet = ? AND amount BETWEEN ? AND ? AND slot < ?"
        (text,) = self.file.db.execute(sql, (digest_of(facet), low, high, self.size)).fetchone()
        return np.fromstring(text or "", np.intp, sep=",")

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
    def signs(self) -> Bits:
        """The `sign_bits` of the vectors, with a column for each slot."""
        self._signs = _with_room(self._signs.T, self.size).T
        return self._signs[:, : self.size]

    @property
    def unembedded(self) -> Slots:
        return self.cached("unembedded", lambda: np.flatnonzero(self.live & (self.norms == 0)))

    def set_vectors(self, slots: Slots, vectors: Vectors) -> None:
        bits = sign_bits(vectors)
        if vectors.shape[1] != self._vectors.shape[1]:
            self._signs = np.zeros((bits.shape[1], self.size), np.uint64)
            self.norms[:] = 0
            self._vectors = np.zeros((self.size, vectors.shape[1]), np.int8)
        self._cached = {}
        self.vectors[slots], self.signs[:, slots] = vectors, bits.T
        self.norms[slots] = np.maximum(np.linalg.norm(vectors.astype(np.float32), axis=1), 1)


def sign_bits(vectors: Vectors) -> Bits:
    """Which components are positive. Vectors that point the same way agree in most."""
    positive = np.zeros((len(vectors), -(-vectors.shape[1] // 64) * 64), np.bool_)
    positive[:, : vectors.shape[1]] = vectors > 0
    return np.packbits(positive, axis=1).view(np.uint64)


def _with_room(array: NDArray[Any], rows: int) -> NDArray[Any]:
    """The array with at least `rows` rows. It grows by a quarter, so that few writes have to copy it."""
    if len(array) >= rows:
        return array
    grown = np.zeros_like(array, shape=(rows + rows // 4, array.shape[1]))
    grown[: len(array)] = array
    return grown
