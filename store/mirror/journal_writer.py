"""Writing the feed of a whole journal into a space. Only the owner's own devices are believed this far."""

import json
from collections.abc import Iterable
from itertools import groupby
from typing import Any

from xm.errors import XmError
from xm.store.journal.entity import FROM_ENTITIES, Fields, entity_from_row, merged
from xm.store.journal.index_keys import index_keys_of
from xm.store.journal.jobs import fail_orphans
from xm.store.journal.snapshot import read_catalog
from xm.store.read.scope import WHOLE
from xm.store.read.serialize import Json
from xm.store.read.view import View
from xm.store.write.purge import purge
from xm.store.write.transaction import Transaction

_SEQ = "(SELECT seq FROM batches WHERE id = ?)"
_N = "(SELECT n FROM entities WHERE id = ?)"
_STATE = (
    *(
        "kind",
        "type",
        "fields",
        "live",
        "version",
        "at",
        "last_at",
        "created_at",
        "session",
        "origin",
        "layer",
    ),
    *("memory_type", "derived", "marks", "updated_seq", "seq"),
)
_INSERTS = {
    "schema": f"INSERT OR REPLACE INTO schemas VALUES (?, {_SEQ}, ?)",
    "change": f"INSERT INTO changes VALUES (NULL, {_SEQ}, {_N}, ?, ?, ?)",
    "mark": f"INSERT INTO marks VALUES (NULL, {_SEQ}, {_N}, ?, ?)",
}
_LOCAL = "SELECT n FROM entities WHERE layer = 'local'"


class JournalWriter:
    def __init__(self, tx: Transaction) -> None:
        self._tx, self._batch, self._db = tx, tx.batch, tx.batch.db
        # All that the feed said was purged, and the latest time that it gave.
        self.erased: set[str] = set()
        self.latest = 0

    def write(self, items: Iterable[Json]) -> None:
        batch, db = self._batch, self._db
        batch.begin()
        (last_change,) = db.execute("SELECT coalesce(max(n), 0) FROM changes").fetchone()
        must_empty = False
        for op, run in groupby(items, key=lambda item: item["op"]):
            self._tx.view.check()
            rows = (item.get("row", ()) for item in run)
            if op == "reset":
                must_empty, last_change = True, 0
            elif op == "purge":
                self.erased.update(id_ for (id_,) in rows)
            else:
                if must_empty:
                    must_empty = self._empty()
                self._insert(op, rows)
        if must_empty:
            self._empty()
        self._index(last_change)
        if batch.starts_epoch:
            fail_orphans(db)

    def _empty(self) -> bool:
        """But for the local instructions. A purge comes first, since it also reaches jobs and proposals."""
        tx, db = self._tx, self._db
        if held := tx.whole.get_many(self.erased, dead=True).values():
            purge(tx, *(each for each in held if not each.is_link))
        self._batch.start_epoch()
        db.execute(f"DELETE FROM changes WHERE entity NOT IN ({_LOCAL})")
        db.execute(f"DELETE FROM entities WHERE n NOT IN ({_LOCAL})")
        for table in ("marks", "citations", "handles", "schemas", "consolidation"):
            db.execute(f"DELETE FROM {table}")
        db.execute("DELETE FROM epochs WHERE seq < ?", (self._batch.seq,))
        kept = "SELECT seq FROM changes UNION SELECT seq FROM entities UNION SELECT updated_seq FROM entities"
        db.execute(f"DELETE FROM batches WHERE seq < ? AND seq NOT IN ({kept})", (self._batch.seq,))
        # The feed may bring the same batch, for what else it changed.
        sql = "UPDATE batches SET id = id || ' ' || seq, source = NULL WHERE seq < ? AND NOT instr(id, ' ')"
        db.execute(sql, (self._batch.seq,))
        return False

    def _insert(self, op: str, rows: Iterable[Any]) -> None:
        if op in _INSERTS:
            self._db.executemany(_INSERTS[op], rows)
        elif op not in ("batch", "entity"):
            raise XmError("the home node runs a newer xm; upgrade this one")
        for row in () if op in _INSERTS else rows:
            (self._add_batch if op == "batch" else self._put_entity)(*row)

    def _add_batch(self, id_: str, *row: Any) -> None:
        *columns, undone, starts_epoch = row
        db, self.latest = self._db, max(self.latest, columns[1])
        seq = db.execute(
            f"INSERT INTO batches VALUES (NULL, {'?, ' * 9} {_SEQ}, NULL)", (id_, *columns, undone)
        ).lastrowid
        if undone:
            db.execute("UPDATE batches SET undone_by = ? WHERE id = ?", (seq, undone))
            restored = "SELECT undoes FROM batches WHERE id = ?"
            db.execute(f"UPDATE batches SET undone_by = NULL WHERE seq = ({restored})", (undone,))
        if starts_epoch:
            db.execute("INSERT INTO epochs VALUES (?)", (seq,))

    def _put_entity(self, id_: str, *row: Any) -> None:
        *state, updated_in, citations = row
        seq = self._batch.seq
        # The batch of a change that came while the feed was read is in the next pass, with the entity again.
        self._db.execute(
            f"""INSERT INTO entities (id, {", ".join(_STATE)}) VALUES ({"?, " * 15} coalesce({_SEQ}, ?), ?)
                ON CONFLICT (id) DO UPDATE SET {", ".join(f"{each} = excluded.{each}" for each in _STATE)}""",
            (id_, *state, updated_in, seq, seq),
        )
        self._batch.size += 1
        for citation in json.loads(citations):
            self._db.execute(
                f"INSERT OR REPLACE INTO citations VALUES ({_N}, {_SEQ}, ?, ?, ?)", (id_, *citation)
            )

    def _index(self, last_change: int) -> None:
        """Past names too, since they find a record in the past."""
        tx, db, snapshot = self._tx, self._db, self._batch.snapshot
        (version,) = db.execute("SELECT coalesce(max(version), 0) FROM schemas").fetchone()
        if self._batch.starts_epoch:
            snapshot.catalog = read_catalog(db, version)
            tx.view = tx.whole = tx.names = View(snapshot, WHOLE)
        self._batch.forget_timelines()
        past = "SELECT fields FROM changes WHERE entity = ? AND n > ? AND fields NOT IN ('{}', ?)"
        for row in db.execute(f"{FROM_ENTITIES} WHERE e.seq = ? AND e.version > 0", (self._batch.seq,)):
            entity = entity_from_row(row)
            states = (
                json.loads(text) for (text,) in db.execute(past, (entity.n, last_change, row[4])).fetchall()
            )
            keys = {
                key
                for change in (Fields(), *states)
                for key in index_keys_of(snapshot.catalog, entity, merged(entity.fields, change))
            }
            db.executemany("INSERT OR IGNORE INTO handles VALUES (?, ?)", [(key, entity.n) for key in keys])
