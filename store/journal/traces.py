"""A space's working notes: traces of model calls, gaps in its schema, and suggested schemas.

They quote questions and texts, and nothing depends on them. So they have a file of their own, bounded in
size, which a purge simply deletes.
"""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import astuple, dataclass
from typing import Any

from xm.store.journal.database import Connection, open_database, remove_database, transaction
from xm.store.journal.entity import encode
from xm.store.journal.ids import now
from xm.store.journal.space import TRACES, Space

MAX_TRACES = 2_000
MAX_GAPS = 200
_GAP_CHARACTERS = 500

# Append only: the position of a script is the format version that it produces.
MIGRATIONS = (
    """
    CREATE TABLE traces (
        n INTEGER PRIMARY KEY, id TEXT NOT NULL, capability TEXT NOT NULL, kind TEXT NOT NULL,
        at INTEGER NOT NULL, steps TEXT NOT NULL
    );
    CREATE TABLE gaps (n INTEGER PRIMARY KEY AUTOINCREMENT, kind TEXT NOT NULL, text TEXT NOT NULL UNIQUE);
    CREATE TABLE suggestion (
        only INTEGER PRIMARY KEY, id TEXT NOT NULL, base INTEGER NOT NULL, last_gap INTEGER NOT NULL,
        xmd TEXT NOT NULL, reason TEXT NOT NULL
    )
    """,
)


@dataclass(frozen=True)
class Suggestion:
    """`base` is the schema version that it extends, and `last_gap` the latest gap that it considered."""

    id: str
    base: int
    last_gap: int
    xmd: str
    reason: str


class TraceStore:
    def __init__(self, space: Space) -> None:
        self._space = space
        self._path = space.folder / TRACES

    @contextmanager
    def _open(self) -> Iterator[Connection]:
        with (
            self._space.pool.borrow(
                self._path, lambda path: open_database(path, MIGRATIONS, create=True)
            ) as db,
            transaction(db, write=True),
        ):
            yield db

    def add(
        self,
        id_: str,
        capability: str,
        kind: str,
        steps: list[dict[str, Any]],
        gaps: Sequence[str],
        epoch: int,
    ) -> None:
        """`epoch` is the space's when the work began. In a later one, its words may have been purged."""
        with self._open() as db, self._space.snapshot() as snapshot:
            if snapshot.epoch != epoch:
                steps = [{k: v for k, v in step.items() if k not in ("query", "error")} for step in steps]
                gaps = []
            n = db.execute(
                "INSERT INTO traces VALUES (NULL, ?, ?, ?, ?, ?)",
                (id_, capability, kind, now(), encode(steps)),
            ).lastrowid
            db.execute("DELETE FROM traces WHERE n <= ? - ?", (n, MAX_TRACES))
            db.executemany(
                "INSERT OR IGNORE INTO gaps VALUES (NULL, ?, ?)",
                [(kind, gap[:_GAP_CHARACTERS]) for gap in gaps],
            )
            db.execute(
                "DELETE FROM gaps WHERE n NOT IN (SELECT n FROM gaps ORDER BY n DESC LIMIT ?)", (MAX_GAPS,)
            )

    def trace(self, id_: str) -> list[tuple[str, str, int, list[dict[str, Any]]]]:
        """The capability, kind, time and steps of each run under this id."""
        with self._open() as db:
            rows = db.execute(
                "SELECT capability, kind, at, steps FROM traces WHERE id = ? ORDER BY n", (id_,)
            )
            return [(capability, kind, at, json.loads(steps)) for capability, kind, at, steps in rows]

    def gaps(self) -> list[tuple[int, str, str]]:
        with self._open() as db:
            return db.execute("SELECT n, kind, text FROM gaps ORDER BY n").fetchall()

    def suggestion(self) -> Suggestion | None:
        with self._open() as db:
            rows = db.execute("SELECT id, base, last_gap, xmd, reason FROM suggestion").fetchall()
        return Suggestion(*rows[0]) if rows else None

    def suggest(self, suggestion: Suggestion) -> None:
        with self._open() as db:
            db.execute("INSERT OR REPLACE INTO suggestion VALUES (1, ?, ?, ?, ?, ?)", astuple(suggestion))

    def settle(self, suggestion: Suggestion) -> None:
        """Accepted or rejected, its gaps are not raised again."""
        with self._open() as db:
            db.execute("DELETE FROM suggestion")
            db.execute("DELETE FROM gaps WHERE n <= ?", (suggestion.last_gap,))

    def erase(self) -> None:
        self._space.pool.close()
        remove_database(self._path)
