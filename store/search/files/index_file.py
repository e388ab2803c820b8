"""The documents of exactly one view on disk, with their postings. The file follows the change feed.

Each distinct view has its own, so neither matches nor their order can depend on anything hidden. A document
keeps its slot for good: a change marks it gone and adds another, so readers only ever append and mask.
"""

import sqlite3
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, product
from pathlib import Path
from typing import TypeVar

from xm.store.journal.database import Connection, regrow_shared_memory, remove_database
from xm.store.journal.entity import Entity, encode
from xm.store.journal.ids import new_id
from xm.store.journal.index_keys import end_key
from xm.store.journal.space import Space, make_room_for
from xm.store.read.selection import LINKS
from xm.store.read.view import View
from xm.store.search.files.index_rows import Rows, rows_for
from xm.store.text.spelling import is_spelled
from xm.store.text.terms import SIGNS, index_words, is_digest

T = TypeVar("T")

# It ends the file's name, so another format is simply another file. Raise it when the contents change.
_FORMAT = 2
_TABLES = f"""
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
    CREATE VIRTUAL TABLE IF NOT EXISTS words USING fts5(
        terms, content='', columnsize=0, tokenize="ascii tokenchars '{SIGNS}'"
    );
    CREATE VIRTUAL TABLE IF NOT EXISTS postings USING fts5vocab(words, instance);
    -- The words of the live documents as they are spelled, with the number of documents that use each.
    -- Also the terms of names, even of former ones: missing a term here is far quicker than in the postings.
    CREATE TABLE IF NOT EXISTS vocabulary (word TEXT PRIMARY KEY, uses INTEGER) WITHOUT ROWID;
    -- The numbers and times that filters compare. A record's other facets are terms of its first document.
    CREATE TABLE IF NOT EXISTS amounts (
        facet INTEGER, amount REAL, slot INTEGER, PRIMARY KEY (facet, amount, slot)
    ) WITHOUT ROWID;
"""
_POST = "INSERT INTO words (rowid, terms) SELECT slot, terms FROM bodies WHERE slot >= ? ORDER BY slot"
_COUNT = """INSERT INTO vocabulary SELECT key, value FROM json_each(?) WHERE true
            ON CONFLICT (word) DO UPDATE SET uses = uses + excluded.uses"""
_WORDS_AT_ONCE = 20_000
_SPARE_SLOTS = 5_000
_WORTH_A_THREAD = 100

# Gives the rows of what changed in a view after a batch.
Source = Callable[[View, int], Iterator[Rows]]


def index_path(space: Space, view: View, *, history: bool) -> Path:
    return space.derived_path(view.copy_name(f"{'transitions' if history else 'search'}-{_FORMAT}"))


class IndexFile:
    def __init__(self, path: Path, *, history: bool) -> None:
        self._path = path
        self.history = history
        self._db: Connection | None = None

    def __del__(self) -> None:
        # A connection refers to itself, so its files would stay open until a full garbage collection.
        self.close()

    @property
    def db(self) -> Connection:
        if self._db is None:
            make_room_for(self._path)
            for kind, earlier in product(("search", "transitions"), range(1, _FORMAT)):
                for path in self._path.parent.glob(f"*.{kind}-{earlier}"):
                    remove_database(path)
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

    def words_from(self, start: str) -> list[str]:
        sql = "SELECT group_concat(word, ' ') FROM vocabulary WHERE word >= ?1 AND word < ?1 || char(1114111)"
        return list((self.db.execute(sql, (start,)).fetchone()[0] or "").split())

    def words_among(self, words: list[str]) -> list[str]:
        sql = "SELECT word FROM vocabulary WHERE word IN (SELECT value FROM json_each(?))"
        return [word for (word,) in self.db.execute(sql, (encode(words),))] if words else []

    def catch_up(self, view: View, source: Source | None = None) -> None:
        """Index what has changed in the view. If another process is doing so, wait in a cancellable way."""
        while True:
            try:
                if self.position()[1] < view.position[1]:
                    self.db.execute("BEGIN IMMEDIATE")
                    self._follow_feed(view, source)
                    self.db.commit()
                return
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY:
                    raise
                view.check()
            finally:
                if self._db:
                    self._db.rollback()

    def _follow_feed(self, view: View, source: Source | None) -> None:
        db, seq = self.db, view.position[1]
        build, known, gone = self.position()
        if known >= seq:
            return
        (slots,) = db.execute("SELECT coalesce(max(slot), 0) FROM documents").fetchone()
        if gone > slots - gone + _SPARE_SLOTS:
            for table in ("documents", "bodies", "vocabulary", "amounts"):
                db.execute(f"DELETE FROM {table}")
            db.execute("INSERT INTO words (words) VALUES ('delete-all')")
            build, known, gone = new_id(), -1, 0
        # All removals come before the additions. Mixing them would make FTS5 write a segment for each.
        links, uses = dict[int, Entity](), Counter[str]()
        for entity in view.outdated_since(known):
            gone += self._retire(entity, seq, uses)
            if self.history and entity.kind == "record":
                # A deleted link's document holds the current names of its records, so it is indexed again.
                ended = LINKS.also("e.seq <= ? AND (e.version > 1 OR NOT e.live OR e.at != e.last_at)", known)
                links |= {link.n: link for link in view.candidates(end_key(entity.id), ended, dead=True)}
        gone += sum(self._retire(link, seq, uses) for link in links.values())
        if source:
            self._add(source(view, known), uses)
        else:
            changed = chain(links.values(), view.changed_since(known, links=self.history))
            self._add(rows_for(view, changed, history=self.history), uses)
        self._count_words(uses)
        if known < 0 or slots == 0:
            db.execute("INSERT INTO words (words) VALUES ('optimize')")  # one segment is quicker to look up
        db.execute("INSERT OR REPLACE INTO position VALUES (1, ?, ?, ?)", (build, seq, gone))

    def _retire(self, entity: Entity, seq: int, uses: Counter[str]) -> int:
        live = "entity = ? AND gone = 0"
        bodies = f"FROM bodies WHERE slot IN (SELECT slot FROM documents WHERE {live})"
        for (text,) in self.db.execute(f"SELECT text {bodies}", (entity.n,)).fetchall():
            uses.subtract(set(index_words(text)))
        self.db.execute(f"DELETE {bodies}", (entity.n,))
        return self.db.execute(f"UPDATE documents SET gone = ? WHERE {live}", (seq, entity.n)).rowcount

    def _add(self, chunks: Iterator[Rows], uses: Counter[str]) -> None:
        """SQLite writes the postings of one chunk in another thread, while this one works out the next."""
        db, posting = self.db, None
        (last,) = db.execute("SELECT coalesce(max(slot), 0) FROM documents").fetchone()
        with ThreadPoolExecutor(1) as other_thread:
            for rows in chunks:
                uses.update(rows.uses)
                if posting:
                    posting.result()
                db.executemany(f"INSERT INTO documents VALUES (? + {last}, ?, ?, 0)", rows.documents)
                db.executemany(f"INSERT OR IGNORE INTO amounts VALUES (?, ?, ? + {last})", rows.amounts)
                db.executemany(f"INSERT INTO bodies VALUES (? + {last}, ?, ?, ?, ?)", rows.bodies)
                if len(rows.bodies) > _WORTH_A_THREAD:
                    posting = other_thread.submit(db.execute, _POST, (last + 1,))
                else:
                    db.execute(_POST, (last + 1,))
                last += len(rows.bodies)
            if posting:
                posting.result()

    def _count_words(self, uses: Counter[str]) -> None:
        """A word that nothing uses any more is dropped, or a typo could find out that it was once there."""
        words = sorted(
            word for word, count in uses.items() if count and (is_digest(word) or is_spelled(word))
        )
        for start in range(0, len(words), _WORDS_AT_ONCE):
            counts = {word: uses[word] for word in words[start : start + _WORDS_AT_ONCE]}
            self.db.execute(_COUNT, (encode(counts),))
        fewer = ((word,) for word in words if uses[word] < 0)
        self.db.executemany("DELETE FROM vocabulary WHERE word = ? AND uses <= 0", fewer)


def warm(space: Space, view: View, source: Source) -> None:
    """Bring the view's index file up to date, so that the next search need not."""
    file = IndexFile(index_path(space, view, history=False), history=False)
    try:
        file.with_repair(lambda: file.catch_up(view, source))
    finally:
        file.close()
