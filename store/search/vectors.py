"""A space's embeddings on disk, by the digest of the text. Views share those of the texts that they share.

They outlive schema changes, since making them is the slow part of indexing.
"""

import sqlite3
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from xm.store.journal.database import (
    Connection,
    is_damage,
    regrow_shared_memory,
    remove_database,
    transaction,
)
from xm.store.journal.entity import encode
from xm.store.journal.space import Space, make_room_for
from xm.store.search.files.vector_folder import vectors_path
from xm.store.search.index import Index, Slots, Vectors

_TABLES = """
    PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL;
    CREATE TABLE IF NOT EXISTS vectors (digest INTEGER UNIQUE, entity INTEGER, vector BLOB);
"""
_A_LOOK_UP = 5_000


def quantised(vectors: list[list[float]]) -> Vectors:
    """The vectors as 8-bit integers, which take a quarter of the memory and a third of the time to scan."""
    floats = np.nan_to_num(np.array(vectors, np.float32))
    peaks = np.maximum(np.abs(floats).max(axis=1, keepdims=True), 1e-9)
    return np.array(np.round(floats * 127 / peaks), np.int8)


class VectorFile:
    def __init__(self, space: Space, embedder: str, *, in_context: bool) -> None:
        self._space = space
        self._path = vectors_path(space, embedder, in_context=in_context)
        self._embedder = self._path.name

    def _use(self, work: Callable[[Connection], object]) -> None:
        """Do `work` on the file. If the file is damaged, delete it and do the work on a new one."""
        regrow_shared_memory(self._path)
        try:
            with self._space.pool.borrow(self._path, _connect) as db:
                work(db)
        except sqlite3.DatabaseError as error:
            if not is_damage(error):
                raise
            self._space.pool.close()
            remove_database(self._path)
            with self._space.pool.borrow(self._path, _connect) as db:
                work(db)

    def expect(self, index: Index, size: int) -> bool:
        """Whether the index's vectors have this size. If not, the model has changed, and they are deleted."""
        if index.vectors.shape[1] in (0, size):
            return True
        self._use(partial(_keep_only, size))
        index.forget_vectors(self._embedder)
        return False

    def fill(self, index: Index) -> None:
        """Give the index the stored vectors of the documents that are new to it."""
        if index.embedder != self._embedder:
            index.forget_vectors(self._embedder)
        waiting = index.unembedded
        self.look_up(index, waiting[waiting >= index.looked_up])
        index.looked_up = index.size

    def look_up(self, index: Index, slots: Slots) -> None:
        def load(chosen: Slots, db: Connection) -> None:
            sql = "SELECT key, vector FROM json_each(?) CROSS JOIN vectors ON digest = value"
            if rows := db.execute(sql, (encode(index.column("digest")[chosen].tolist()),)).fetchall():
                if len({len(row[1]) for row in rows}) > 1:
                    raise sqlite3.DatabaseError("vectors of different sizes")
                vectors = np.frombuffer(b"".join(row[1] for row in rows), np.int8).reshape(len(rows), -1)
                index.set_vectors(chosen[[row[0] for row in rows]], vectors)

        for start in range(0, len(slots), _A_LOOK_UP):
            self._use(partial(load, slots[start : start + _A_LOOK_UP]))

    def store(self, index: Index, digests: dict[int, int], vectors: Vectors) -> None:
        """Save a vector for each slot in `digests`, unless a rebuild has put another text there."""
        pairs = [
            (slot, vector)
            for (slot, digest), vector in zip(digests.items(), vectors, strict=True)
            if slot < index.size and index.column("digest")[slot] == digest
        ]
        if not pairs or index.embedder != self._embedder:
            return
        rows = [(digests[slot], int(index.column("entity")[slot]), each.tobytes()) for slot, each in pairs]

        def insert(db: Connection) -> None:
            with transaction(db, write=True):
                _keep_only(vectors.shape[1], db)
                db.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?, ?)", rows)

        self._use(insert)
        index.set_vectors(np.array([slot for slot, _ in pairs]), np.array([vector for _, vector in pairs]))


def _keep_only(size: int, db: Connection) -> None:
    if db.execute("SELECT length(vector) FROM vectors LIMIT 1").fetchall() not in ([], [(size,)]):
        db.execute("DELETE FROM vectors")


def _connect(path: Path) -> Connection:
    make_room_for(path)
    db = sqlite3.connect(path, timeout=30, isolation_level=None, check_same_thread=False)
    db.executescript(_TABLES)
    return db
