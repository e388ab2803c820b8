"""Writing a peer's feed into a space, with the ids, versions and times that it has there.

A record's time of change is that of its batch, so one transaction adds a batch for each time that it meets.
"""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, Literal

from xm.schemas import xmd
from xm.store.journal.catalog import Catalog
from xm.store.journal.database import Connection
from xm.store.journal.entity import (
    FROM_ENTITIES,
    REPORTED,
    Entity,
    Fields,
    Op,
    encode,
    entity_from_row,
    entries_of,
    replay,
    same_value,
)
from xm.store.journal.ids import new_id
from xm.store.journal.index_keys import naming_ids
from xm.store.migrate.migration import install
from xm.store.mirror.reported import Id, Lenient, Reported, checked
from xm.store.read.serialize import Json
from xm.store.write.purge import purge
from xm.store.write.transaction import Transaction

_ITEMS_BETWEEN_CHECKS = 256
# A copy whose cursor lacks this was made by an xm that could miss changes, so it is made anew.
_TRUSTED = "2 "
_COLUMNS = (
    "id, kind, type, fields, live, version, at, last_at, created_at, updated_seq, seq, session, origin, "
    "layer, memory_type, derived, marks"
)


class _Ended(Lenient):
    op: Literal["delete", "purge"]
    id: Id


def stored_cursor(db: Connection) -> str | None:
    rows = db.execute("SELECT cursor FROM mirror").fetchall()
    return str(rows[0][0]).removeprefix(_TRUSTED) if rows and rows[0][0].startswith(_TRUSTED) else None


def store_cursor(db: Connection, cursor: str, *, is_exact: bool = False) -> None:
    db.execute(
        """INSERT INTO mirror (one, cursor, is_exact) VALUES (1, ?1, ?2)
           ON CONFLICT DO UPDATE SET cursor = ?1, is_exact = ?2""",
        (_TRUSTED + cursor, is_exact),
    )


def is_mirror(db: Connection) -> bool:
    return bool(db.execute("SELECT 1 FROM mirror").fetchall())


def forget_cursor(db: Connection) -> None:
    """The next sync makes the copy anew."""
    db.execute("UPDATE mirror SET cursor = ''")


class MirrorWriter:
    def __init__(self, tx: Transaction, node: str) -> None:
        self._tx, self._batch, self._db, self._node = tx, tx.batch, tx.batch.db, node
        self._seq, self._time = tx.batch.seq, tx.batch.recorded_at
        self._purged: list[str] = []
        # All that the feed said was purged, and the latest time that it gave.
        self.erased: set[str] = set()
        self.latest = 0

    def write(self, items: Iterable[Json]) -> None:
        """Records must come before the links between them."""
        self._batch.begin()
        for number, item in enumerate(items):
            if number % _ITEMS_BETWEEN_CHECKS == 0:
                self._tx.view.check()
            if item.get("op") == "reset":
                self._reset(item.get("schema"))
            elif item.get("op") == "put":
                self._put(checked(Reported, item).entity(self._node))
            elif (ended := checked(_Ended, item)).op == "purge":
                self._purged.append(ended.id)
            elif known := self._stored(ended.id):
                self._end(known, erase=False)
        self._purge()

    def _purge(self) -> None:
        """Once the records are current, since a purge takes along those that are archived as duplicates."""
        for known in filter(None, map(self._stored, self._purged)):
            self._end(known, erase=True)
        self.erased.update(self._purged)
        self._purged.clear()

    def _reset(self, document: Any) -> None:
        """Everything is as if purged, since any of it may have been. What comes again keeps its number."""
        catalog = Catalog(self._tx.whole.catalog.version + 1)
        if document is not None:
            catalog = replace(catalog, schema=xmd.parse(encode(document), "the peer's schema"))
        for table in ("changes", "handles", "marks", "schemas"):
            self._db.execute(f"DELETE FROM {table}")
        emptied = "fields = '{}', live = 0, version = 0, session = NULL, marks = NULL"
        self._batch.erases |= self._db.execute(f"UPDATE entities SET {emptied}").rowcount > 0
        install(self._tx, catalog)

    def _stored(self, id_: str) -> Entity | None:
        rows = self._db.execute(f"{FROM_ENTITIES} WHERE e.id = ?", (id_,)).fetchall()
        return entity_from_row(rows[0]) if rows else None

    def _put(self, new: Entity) -> None:
        if new.is_link:
            self._purge()
        known, self.latest = self._stored(new.id), max(self.latest, new.updated_at)
        if known and known.version and (known.kind, known.type) != (new.kind, new.type):
            self._end(known, erase=True)
            known = replace(known, version=0, live=False)
        if new.is_link and not self._keep_live_ends(new):
            return
        old = known.fields if known and known.version else {}
        change: Fields = dict.fromkeys(old.keys() - new.fields.keys())
        change |= {name: value for name, value in new.fields.items() if not same_value(old.get(name), value)}
        if known and known.version:
            new.last_at = max(known.last_at, new.at, new.updated_at)
        self._store(new, known)
        if known and known.version and not (known.live and known.at == new.at):
            self._date(new)
        if not (known and known.live):
            self._journal(new, "create", change | new.fields)
        elif change:
            self._journal(new, "set", change)
        if new.marks != (known.marks if known else {}):
            sql = "INSERT INTO marks VALUES (NULL, ?, ?, 'reported', ?)"
            self._db.execute(sql, (self._batch.seq, new.n, encode(new.marks)))
        self._batch.index(new, new.fields)

    def _date(self, entity: Entity) -> None:
        """Have the journal say since when it has existed, as the peer does. Narrower views replay that."""
        sql = "DELETE FROM changes WHERE entity = ? AND op = 'delete' AND at >= ?"
        self._db.execute(sql, (entity.n, entity.at))
        then = replay(entity, entries_of(self._db, entity), entity.at)
        if then.live and then.at != entity.at:
            self._journal(entity, "delete", {}, entity.at)
        catalog = self._tx.whole.catalog
        naming = {*naming_ids(catalog, entity.type), *catalog.key_ids(entity.type)}
        implied = {name: value for name, value in entity.fields.items() if entity.is_link or name in naming}
        self._journal(entity, "imply", implied, entity.at)

    def _keep_live_ends(self, link: Entity) -> bool:
        """False if nothing is left of it: a record went while the feed was read, and took the link along."""
        ends = {role: self._stored(id_) for role, id_ in link.fields.items()}
        gone = [role for role, end in ends.items() if not (end and end.live and not end.is_link)]
        link.fields = {role: id_ for role, id_ in link.fields.items() if role not in gone}
        nullifies = self._tx.whole.catalog.nullifies
        return all(link.fields and nullifies(link.type, role) for role in gone)

    def _end(self, known: Entity, *, erase: bool) -> None:
        if erase and known.version:
            purge(self._tx, known)
        elif known.live:
            now = self._batch.recorded_at
            dead = replace(known, live=False, updated_at=now, last_at=max(known.last_at, now))
            dead.version += 1
            self._store(dead, known)
            self._journal(dead, "delete", {})

    def _store(self, entity: Entity, known: Entity | None) -> None:
        if entity.updated_at != self._time or self._seq == self._batch.seq:
            self._seq, self._time = self._seq + 1, entity.updated_at
            self._db.execute(
                """INSERT INTO batches (seq, id, at, recorded_at, node, capability, operation)
                   VALUES (?1, ?2, ?3, ?3, ?4, ?5, ?6)""",
                (self._seq, new_id(), self._time, self._node, REPORTED, self._batch.by.operation),
            )
        e = entity
        row = (known and known.n, e.id, e.kind, e.type, encode(e.fields), e.live, e.version, e.at, e.last_at)
        rest = (e.created_at, self._seq, self._seq, e.session, e.origin, e.layer, e.memory_type, e.derived)
        n = self._db.execute(
            f"INSERT OR REPLACE INTO entities (n, {_COLUMNS}) VALUES ({', '.join('?' * 18)})",
            (*row, *rest, encode(e.marks) if e.marks else None),
        ).lastrowid
        assert n is not None
        entity.n = n
        self._batch.size += 1

    def _journal(self, entity: Entity, op: Op, fields: Fields, at: int | None = None) -> None:
        sql = "INSERT INTO changes (seq, entity, op, at, fields) VALUES (?, ?, ?, ?, ?)"
        self._db.execute(sql, (self._seq, entity.n, op, entity.last_at if at is None else at, encode(fields)))
