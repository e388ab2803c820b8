"""The documents of exactly one view on disk, with their postings. The file follows the change feed.

Each distinct view has its own, so neither matches nor their order can depend on anything hidden. A document
keeps its slot for good: a change marks it gone and adds another, so readers only ever append and mask.
"""

import sqlite3
import struct
from collections.abc import Callable
from hashlib import blake2b
from itertools import chain
from pathlib import Path
from typing import TypeVar

from xm.store.journal.database import Connection, regrow_shared_memory, remove_database
from xm.store.journal.entity import Entity
from xm.store.journal.ids import new_id
from xm.store.journal.index_keys import end_key
from xm.store.journal.marks import MEMORY_TYPES, archived, last_used, trust
from xm.store.journal.space import Space, make_room_for
from xm.store.read.selection import LINKS
from xm.store.read.view import View
from xm.store.search.documents import POOLS, Document, current_documents, transition_documents

T = TypeVar("T")

_TABLES = """
    PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL;
    CREATE TABLE IF NOT EXISTS position (only INTEGER PRIMARY KEY, build TEXT, seq INTEGER, gone INTEGER);
    CREATE TABLE IF NOT EXISTS documents (
        slot INTEGER PRIMARY KEY, entity INTEGER, facts BLOB, gone INTEGER NOT NULL DEFAULT 0
    );
    CREATE INDEX IF NOT EXISTS documents_live ON documents (entity) WHERE gone = 0;
    CREATE INDEX IF NOT EXISTS documents_gone ON documents (gone) WHERE gone > 0;
    CREATE TABLE IF NOT EXISTS bodies (
        slot INTEGER PRIMARY KEY, id TEXT, part INTEGER, text TEXT, terms TEXT
    );
    CREATE VIRTUAL TABLE IF NOT EXISTS words USING fts5(terms, content='', columnsize=0, tokenize=ascii);
    CREATE VIRTUAL TABLE IF NOT EXISTS postings USING fts5vocab(words, instance);
"""
_SPARE_SLOTS = 5_000
# One blob holds these as 64-bit integers, since a million rows of columns take seconds to read.
FACTS = ("entity", "pool", "at", "session", "length", "digest", "memory_type", "used_at", "trust", "archived")
_pack_facts = struct.Struct(f"<{len(FACTS)}q").pack


def digest_of(text: str) -> int:
    return int.from_bytes(blake2b(text.encode(), digest_size=8).digest(), signed=True) or 1


def index_path(space: Space, view: View, *, history: bool) -> Path:
    # The number is the index's format: another one is simply another file.
    return space.derived_path(view.copy_name("transitions-1" if history else "search-1"))


class IndexFile:
    def __init__(self, path: Path, *, history: bool) -> None:
        self._path = path
        self._history = history
        self._documents = transition_documents if history else current_documents
        self._db: Connection | None = None

    def __del__(self) -> None:
        # A connection refers to itself, so its files would stay open until a full garbage collection.
        self.close()

    @property
    def db(self) -> Connection:
        if self._db is None:
            make_room_for(self._path)
            db = sqlite3.connect(self._path, timeout=0.1, isolation_level=None, check_same_thread=False)
            db.executescript(_TABLES)
            self._db = db
        return self._db

    def close(self) -> None:
        if self._db:
            self._db.close()
            self._db = None

    def with_repair(self, work: Callable[[], T]) -> T:
        """Do `work`. If the file is damaged, delete it and try once more, which rebuilds it."""
        regrow_shared_memory(self._path)
        try:
            return work()
        except sqlite3.DatabaseError:
            self.close()
            remove_database(self._path)
            return work()

    def position(self) -> tuple[str, int, int]:
        """The id of this build of the file, the last batch in it, and how many slots are gone."""
        rows = self.db.execute("SELECT build, seq, gone FROM position").fetchall()
        return rows[0] if rows else (new_id(), -1, 0)

    def catch_up(self, view: View) -> None:
        """Index what has changed in the view. If another process is doing so, wait in a cancellable way."""
        while True:
            try:
                if self.position()[1] < view.position[1]:
                    self.db.execute("BEGIN IMMEDIATE")
                    self._follow_feed(view)
                    self.db.commit()
                return
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY:
                    raise
                view.check()
            finally:
                if self._db:
                    self._db.rollback()

    def _follow_feed(self, view: View) -> None:
        db, seq = self.db, view.position[1]
        build, known, gone = self.position()
        if known >= seq:
            return
        (slots,) = db.execute("SELECT coalesce(max(slot), 0) FROM documents").fetchone()
        if gone > slots - gone + _SPARE_SLOTS:
            db.execute("DELETE FROM documents")
            db.execute("DELETE FROM bodies")
            db.execute("INSERT INTO words (words) VALUES ('delete-all')")
            build, known, gone = new_id(), -1, 0
        # All removals come before the additions. Mixing them would make FTS5 write a segment for each.
        links: dict[int, Entity] = {}
        for entity in view.outdated_since(known):
            gone += self._retire(entity, seq)
            if self._history and entity.kind == "record":
                # A deleted link's document holds the current names of its records, so it is indexed again.
                changed = LINKS.also(
                    "e.seq <= ? AND (e.version > 1 OR NOT e.live OR e.at != e.last_at)", known
                )
                links |= {link.n: link for link in view.candidates(end_key(entity.id), changed, dead=True)}
        gone += sum(self._retire(link, seq) for link in links.values())
        for entity in chain(links.values(), view.changed_since(known)):
            for document in self._documents(view, entity):
                self._add(entity, document, _ranking_facts(view, entity))
        if known < 0 or slots == 0:
            db.execute("INSERT INTO words (words) VALUES ('optimize')")  # one segment is quicker to look up
        db.execute("INSERT OR REPLACE INTO position VALUES (1, ?, ?, ?)", (build, seq, gone))

    def _retire(self, entity: Entity, seq: int) -> int:
        live = "entity = ? AND gone = 0"
        self.db.execute(
            f"DELETE FROM bodies WHERE slot IN (SELECT slot FROM documents WHERE {live})", (entity.n,)
        )
        return self.db.execute(f"UPDATE documents SET gone = ? WHERE {live}", (seq, entity.n)).rowcount

    def _add(self, entity: Entity, document: Document, ranking: tuple[int, ...]) -> None:
        session = 0 if document.session is None else digest_of(document.session)
        pool, digest = POOLS.index(document.pool), digest_of(document.text)
        facts = _pack_facts(entity.n, pool, document.at, session, document.length, digest, *ranking)
        slot = self.db.execute("INSERT INTO documents VALUES (NULL, ?, ?, 0)", (entity.n, facts)).lastrowid
        self.db.execute(
            "INSERT INTO bodies VALUES (?, ?, ?, ?, ?)",
            (slot, entity.id, document.part, document.text, document.terms),
        )
        self.db.execute("INSERT INTO words (rowid, terms) VALUES (?, ?)", (slot, document.terms))


def _ranking_facts(view: View, entity: Entity) -> tuple[int, ...]:
    """Its memory type (0 for none), last use, trust in thousandths, and whether it is archived."""
    memory_type = (None, *MEMORY_TYPES).index(entity.memory_type)
    return memory_type, last_used(entity), round(1000 * trust(entity)), bool(archived(entity, view.as_of))


def warm(space: Space, view: View) -> None:
    """Bring the view's index file up to date, so that the next search need not."""
    file = IndexFile(index_path(space, view, history=False), history=False)
    try:
        file.with_repair(lambda: file.catch_up(view))
    finally:
        file.close()
